import io
import zipfile

import ml_dtypes
import numpy as np
import pytest

import tfio
from tfio import errors

VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_files_are_read_whole_and_in_part(tmp_path, save):
    arrays = {
        "c": VALUES,
        "a/fortran": np.asfortranarray(VALUES),
        "big": VALUES.astype(">i2"),
        "brain": VALUES.astype(ml_dtypes.bfloat16),
    }
    save(tmp_path / "f.npz", **arrays)
    with tfio.open(tmp_path) as checkpoint:
        assert [dtype.name for dtype in checkpoint.dtypes.values()] == ["float32", "float32", "int16", "bfloat16"]
        for name in arrays:
            assert checkpoint[name].tolist() == VALUES.tolist() and checkpoint[name].flags.c_contiguous
            assert checkpoint.read(name, np.s_[1:3, 2]).tolist() == [8, 14]
            assert np.concatenate(list(checkpoint.stored(name).chunks(5))).tolist() == list(range(24))


def test_strings_scalars_and_empty_arrays(tmp_path):
    np.savez(tmp_path / "f.npz", text=["é", ""], one="x", raw=[b"a\0b"], scalar=True, empty=np.zeros((0, 2)))
    loaded = {name: value.tolist() for name, value in tfio.load(tmp_path / "f.npz").items()}
    assert loaded == {"text": ["é".encode(), b""], "one": b"x", "raw": [b"a\0b"], "scalar": True, "empty": []}


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_pickles_are_listed_and_never_loaded(tmp_path):
    np.savez(tmp_path / "f.npz", trap=np.array([Trap()]), fine=1)
    assert list(tfio.load(tmp_path / "f.npz")) == ["fine"]
    with (
        tfio.open(tmp_path / "f.npz") as checkpoint,
        pytest.raises(errors.UnimplementedError, match="'trap' is a pickle"),
    ):
        checkpoint["trap"]


def test_a_flipped_bit_is_blamed_on_its_array(tmp_path):
    np.savez(path := tmp_path / "f.npz", bad=np.resize(VALUES, 5000), good=1)
    path.write_bytes(path.read_bytes().replace(VALUES.tobytes(), bytes(96), 1))
    assert tfio.verify(path).damaged == ["bad"]
    with tfio.open(path) as checkpoint:
        assert checkpoint["good"] == 1
        with pytest.raises(errors.DataLossError, match="'bad'"):
            checkpoint["bad"]


def test_a_lying_header_is_refused_before_allocating(tmp_path):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
    )
    with zipfile.ZipFile(tmp_path / "f.npz", "w") as archive:
        archive.writestr("huge.npy", header.getvalue())
    with pytest.raises(errors.DataLossError, match=r"does not hold.*'huge'"):
        tfio.load(tmp_path / "f.npz")
