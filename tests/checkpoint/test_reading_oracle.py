"""Reading what live TensorFlow writes, where the files would be too large to keep as fixtures."""

import numpy as np
import pytest

import tfio
from tests.checkpoint.samples import EXAMPLE, FIXTURES, assert_all_same, assert_same, flip_bit


@pytest.mark.parametrize("path", [EXAMPLE / "checkpoints", FIXTURES / "sliced", FIXTURES / "v1-dtypes.ckpt"])
def test_the_look_alikes_answer_as_tensorflows(tf, path):
    ours, theirs = tfio.load_checkpoint(path), tf.train.load_checkpoint(str(path))
    assert tfio.list_variables(path) == tf.train.list_variables(str(path))
    assert ours.get_variable_to_shape_map() == theirs.get_variable_to_shape_map()
    types = theirs.get_variable_to_dtype_map()
    assert ours.get_variable_to_dtype_map() == types
    if path.name != "sliced":  # there TensorFlow shows the encoded keys of the slices
        assert sorted(ours.debug_string().splitlines()) == sorted(theirs.debug_string().splitlines())
    assert not ours.has_tensor("absent")
    for name in [name for name in types if types[name] in (tf.float32, tf.int64) or name.startswith("_CHECK")]:
        value, expected = tfio.load_variable(path, name + ":0"), theirs.get_tensor(name)
        assert ours.has_tensor(name) and type(value) is type(expected) and np.array_equal(value, expected)


def test_latest_checkpoint_is_tensorflows(tf, monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    for folder in ("checkpoints", "./checkpoints/", str(EXAMPLE / "checkpoints"), "absent"):
        assert tfio.latest_checkpoint(folder) == tf.train.latest_checkpoint(folder)


def test_large_v1_tensors_are_read_in_place_and_verified(tf, tmp_path):
    random = np.random.default_rng(0)
    tensors = {
        "a_small": np.float32([1, 2]),
        "b_floats": random.random((700, 500), np.float32),
        "c_pairs": random.random((300, 1000)).view(np.complex128),
        "d_small": np.int32(4),
        "e_integers": random.integers(-(2**40), 2**40, 200_000),
    }
    path = tmp_path / "model.ckpt"
    tf.raw_ops.Save(filename=str(path), tensor_names=list(tensors), data=list(tensors.values()))
    for read in (tfio.open(path), tfio.load(path), tfio.load(path, mmap=True)):
        assert_all_same(read, tensors)
    assert isinstance(tfio.open(path).stored("b_floats"), tfio.checkpoint.Extent)
    assert_same(tfio.open(path).read("b_floats", np.s_[5:9]), tensors["b_floats"][5:9])
    assert tfio.verify(path).ok
    flip_bit(path, 2_000_000)
    assert tfio.verify(path).damaged == ["c_pairs"]
    flip_bit(path, path.stat().st_size - 100_000)
    assert tfio.verify(path).damaged == ["c_pairs", "e_integers"]
    assert tfio.load_variable(path, "d_small") == 4


@pytest.mark.parametrize("version", [1, 2])
def test_partitioned_variables_of_a_sharded_saver(tf, tmp_path, version):
    v1, value = tf.compat.v1, np.arange(200 * 90, dtype=np.float32).reshape(200, 90)
    with tf.Graph().as_default(), v1.Session() as session:
        for axis in (0, 1):
            partitioner = v1.fixed_size_partitioner(3, axis)
            v1.get_variable(f"by{axis}", value.shape, initializer=v1.zeros_initializer(), partitioner=partitioner)
        for part in v1.global_variables():
            (row, column), (rows, columns) = part._save_slice_info.var_offset, part.shape
            session.run(part.assign(value[row : row + rows, column : column + columns]))
        v1.train.Saver(sharded=True, write_version=version).save(session, str(tmp_path / "model"), 5)
    for path in (tmp_path, tmp_path / "model-5", *tmp_path.glob("*.meta")):
        assert_all_same(tfio.load(path), {"by0": value, "by1": value})


def test_object_checkpoints_cut_by_shard_size(tf, tmp_path):
    value = np.arange(7 * 300 * 11, dtype=np.float32).reshape(7, 300, 11)
    options = tf.train.CheckpointOptions(
        experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(20_000)
    )
    prefix = tf.train.Checkpoint(w=tf.Variable(value)).save(str(tmp_path / "model"), options)
    assert len(tfio.open(prefix).stored("w").pieces) > 1
    assert_same(tfio.load(prefix, ["w"])["w"], value)
