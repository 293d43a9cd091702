"""What tfio writes as safetensors, HDF5 and npz, judged by those formats' own libraries."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfio
from tests.filesystems.fixtures import clean_slate, s3, s3_endpoint  # noqa: F401
from tfio import dtypes, errors
from tfio.checkpoint import Streamed

every_format = pytest.mark.parametrize("suffix", ["safetensors", "h5", "npz"])


def read_natively(path):
    if path.suffix == ".npz":
        with np.load(path) as file:
            return dict(file)
    if path.suffix == ".safetensors":
        return pytest.importorskip("safetensors.numpy").load_file(path)
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, node: found.update({name: node[...]} if isinstance(node, h5py.Dataset) else {}))
    return found


def contents(tensors):
    return {name: (value.dtype, value.shape, value.tobytes()) for name, value in tensors.items()}


ARRAYS = arrays.arrays(
    st.sampled_from(["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8", "c8"]),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5),
).flatmap(lambda array: st.sampled_from([array, array.T, array[::2] if array.ndim else array]))


@every_format
@given(tensors=st.dictionaries(st.sampled_from(["a", "b/c", "b/d/.E", "é ü", "x:0"]), ARRAYS))
def test_round_trip(tmp_path_factory, suffix, tensors):
    path = tmp_path_factory.mktemp("written") / f"model.{suffix}"
    tfio.save(path, tensors)
    assert contents(read_natively(path)) == contents(tfio.load(path)) == contents(tensors)


@every_format
def test_every_type_is_kept_or_named(tmp_path, suffix):
    kept = set()
    for dtype in (dtype for dtype in dtypes.ALL if dtype.size):
        path, value = tmp_path / f"{dtype}.{suffix}", np.array([1, 0]).astype(dtype.numpy)
        try:
            tfio.save(path, {"t": Streamed(dtype, [2], [value])})
        except errors.InvalidArgumentError as error:
            assert f"no {dtype} type" in str(error) and not path.exists()
            continue
        with tfio.open(path) as checkpoint:
            assert (checkpoint.dtypes["t"], checkpoint["t"].tobytes()) == (dtype, value.tobytes())
        kept.add(dtype.name)
    assert len(kept) == {"safetensors": 18, "h5": 30, "npz": 14}[suffix]


@pytest.mark.parametrize("suffix", ["h5", "npz"])
def test_strings_are_kept_or_named(tmp_path, suffix):
    strings = {"list": [b"\xff", b"", b"abc"], "one": b"x", "inner": [b"a\0b"]}
    tfio.save(path := tmp_path / f"model.{suffix}", strings)
    for loaded in (read_natively(path), tfio.load(path)):
        assert {name: value.tolist() for name, value in loaded.items()} == strings
    with pytest.raises(errors.InvalidArgumentError, match="'end' has a string that ends in NUL"):
        tfio.save(path, {"fine": 1, "end": [b"a\0"]}, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and sorted(tfio.load(path)) == sorted(strings)


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        ("safetensors", ["__metadata__"]),
        ("safetensors", ["\udcff"]),
        ("npz", ["../up"]),
        ("h5", ["a//b"]),
        ("h5", ["/a"]),
        ("h5", ["w", "w/Adam"]),
    ],
    ids=ascii,
)
def test_names_that_would_change_are_refused(tmp_path, suffix, names):
    with pytest.raises(errors.InvalidArgumentError) as caught:
        tfio.save(tmp_path / f"model.{suffix}", dict.fromkeys(names, 1))
    assert repr(names[0]) in str(caught.value) and not list(tmp_path.iterdir())


@every_format
def test_streaming_to_a_bucket(s3, tmp_path, suffix):  # noqa: F811
    rows = (np.full(1000, row, np.int32) for row in range(600))
    tfio.save(f"{s3}/model.{suffix}", {"odd": np.ones(3, np.uint8), "rows": Streamed("int32", (600, 1000), rows)})
    tfio.filesystems.copy(f"{s3}/model.{suffix}", tmp_path / f"model.{suffix}")
    assert read_natively(tmp_path / f"model.{suffix}")["rows"][:, -1].tolist() == list(range(600))
    assert tfio.load(tmp_path, mmap=True)["rows"].flags.aligned


@every_format
def test_a_file_can_be_converted_onto_itself(tmp_path, suffix):
    tfio.save(path := tmp_path / f"model.{suffix}", {"w": np.arange(4.0)})
    tfio.convert(path, path, dtype="float32", overwrite=True)
    assert contents(read_natively(path)) == contents({"w": np.arange(4, dtype=np.float32)})
