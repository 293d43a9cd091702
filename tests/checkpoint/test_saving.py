import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfio
from tests.checkpoint.samples import DTYPES, FIXTURES, MATRIX, SUFFIX, assert_all_same, assert_same, sample, shard_of
from tfio import errors
from tfio.checkpoint import BundleWriter, Streamed


def test_a_bundle_is_byte_for_byte_tensorflows(tmp_path):
    tensors = {name: Streamed(name, (2, 3), [sample(name)]) for name in DTYPES}
    tfio.save(tmp_path / "new" / "dtypes", {**tensors, "scalar": np.float32(2.5), "empty": np.zeros((0, 3), "f4")})
    written = {file.name: file.read_bytes() for file in (tmp_path / "new").iterdir()}
    assert written == {file.name: file.read_bytes() for file in FIXTURES.glob("dtypes.*")}


@given(
    st.dictionaries(
        st.text(st.characters(codec="utf-8"), min_size=1),
        arrays.arrays(
            arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.complex_number_dtypes(),
            arrays.array_shapes(min_dims=0, min_side=0),
        ),
        max_size=4,
    ),
    st.sampled_from([lambda a: a, np.transpose, lambda a: a[..., ::-2] if a.ndim else a]),
    st.integers(1, 3),
)
def test_arrays_of_any_layout_round_trip(tmp_path_factory, tensors, view, shards):
    prefix = tmp_path_factory.getbasetemp() / "layouts" / "model"
    tensors = {name: view(array) for name, array in tensors.items()}
    tfio.save(prefix, tensors, overwrite=True, shards=shards)
    assert_all_same(tfio.load(prefix), {n: a.astype(a.dtype.newbyteorder("=")) for n, a in tensors.items()})
    assert len(list(prefix.parent.iterdir())) == shards + 1


def test_python_values_are_saved_as_numpy_would_take_them(tmp_path):
    values = {"text": "é", "raw": [b"a\0", b""], "fixed": np.array(["x", "yz"]), "layer": {"n": 3, "w": [0.5]}}
    tfio.save(tmp_path / "model", values)
    assert {name: value.tolist() for name, value in tfio.load(tmp_path / "model").items()} == {
        "text": "é".encode(), "raw": [b"a\0", b""], "fixed": [b"x", b"yz"], "layer/n": 3, "layer/w": [0.5],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"": 1}, "name"),
        ({1: 1}, "name"),
        ({"a/b": 1, "a": {"b": 2}}, "two tensors"),
        ({"t": None}, "'t' holds a NoneType"),
        ({"t": [[1], [1, 2]]}, "'t' cannot be saved"),
        ({"t": np.zeros(1, "datetime64[s]")}, "'t' cannot be saved"),
        ({"t": Streamed("int64", [3], [[1, 2]])}, "fewer elements"),
        ({"t": Streamed("int64", [3], [[1, 2], [3], [4]])}, "more elements"),
        ({"t": Streamed("int64", [1], [[1.5]])}, "one of its chunks is float64"),
        ([MATRIX], "mapping"),
    ],
)
def test_what_cannot_be_saved_is_named_and_leaves_nothing(tmp_path, tensors, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        tfio.save(tmp_path / "model", tensors)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", [".pt", ".onnx", ".keras", ".pb"])
def test_suffixes_of_other_formats_are_refused(tmp_path, suffix):
    with pytest.raises(errors.InvalidArgumentError, match="does not write"):
        tfio.save(tmp_path / f"model{suffix}", {"w": 1})


def test_nothing_is_overwritten_unasked(copies):
    for name in ("dtypes", "v1-dtypes.ckpt"):
        with pytest.raises(FileExistsError, match="overwrite=True"):
            tfio.save(copies / name, {"w": 1})
        assert "scalar" in tfio.open(copies / name)


def test_a_generator_may_reuse_its_buffer(tmp_path):
    def rows():
        row = np.empty(100_000, np.int32)
        for number in range(7):
            row[:] = number
            yield row

    tfio.save(tmp_path / "model", {"t": Streamed(np.int32, (700_000,), rows())})
    assert_same(tfio.load(tmp_path / "model")["t"], np.arange(7, dtype=np.int32).repeat(100_000))


def test_shards_are_filled_up_to_a_size(tmp_path):
    tfio.save(tmp_path / "m", {"a": MATRIX, "b": MATRIX, "c": np.zeros(1000, "u1"), "d": MATRIX}, max_shard_size=500)
    assert [shard_of(tmp_path / "m", n, 3).stat().st_size for n in range(3)] == [480, 1000, 240]


def test_names_become_paths_in_an_object_graph(tmp_path):
    tfio.save(tmp_path / "model", {"a.b": {"w": 1.0}}, object_graph=True)
    assert tfio.open(tmp_path / "model").key("a.b/w") == "a..b/w" + SUFFIX
    with pytest.raises(errors.InvalidArgumentError, match="'w' is a variable"):
        tfio.save(tmp_path / "other", {"w": 1.0, "w/Adam": 1.0}, object_graph=True)


@pytest.mark.parametrize("starts", [[0], [0, 2], [0, 4]], ids=["gap", "overlap", "outside"])
def test_slices_must_cover_their_tensor(tmp_path, starts):
    with pytest.raises(errors.InvalidArgumentError, match="'w' has slices"), BundleWriter(tmp_path / "m") as writer:
        for start in starts:
            writer.add_slice("w", np.ones(3), start=[start], shape=[6])
    assert list(tmp_path.iterdir()) == []


def test_a_writer_whose_write_failed_commits_nothing(tmp_path):
    with pytest.raises(errors.FailedPreconditionError), BundleWriter(tmp_path / "m") as writer:  # noqa: SIM117
        with pytest.raises(errors.InvalidArgumentError):
            writer.add("w", Streamed("int64", [3], [[1]]))
    assert list(tmp_path.iterdir()) == []


def test_the_manager_keeps_the_last_few_across_restarts(tmp_path):
    tfio.save(tmp_path / "ckpt-1", {"step": 1})  # not the manager's to delete
    for step in range(2, 6):
        tfio.CheckpointManager(tmp_path, max_to_keep=2).save({"step": step}, shards=2)
    assert tfio.CheckpointManager(tmp_path).checkpoints == [str(tmp_path / "ckpt-4"), str(tmp_path / "ckpt-5")]
    assert {file.name.split(".")[0] for file in tmp_path.iterdir()} == {"checkpoint", "ckpt-1", "ckpt-4", "ckpt-5"}
    assert tfio.load(tmp_path)["step"] == 5


def test_the_manager_spares_one_at_intervals(tmp_path, monkeypatch):
    now = 1e9
    monkeypatch.setattr("time.time", lambda: now)
    manager = tfio.CheckpointManager(tmp_path, max_to_keep=1, keep_checkpoint_every_n_hours=1)
    for _ in range(6):
        now += 1900
        manager.save({"w": 0})
    assert sorted(file.stem for file in tmp_path.glob("*.index")) == ["ckpt-2", "ckpt-4", "ckpt-6"]
