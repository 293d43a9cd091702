"""The loader's schedule, with host memory standing in for a GPU's."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfio
from tfio.errors import DataLossError
from tfio.runtime.devices.cuda import streaming


class LateLane:
    """Uploads as late as a GPU may: only when the buffer is wanted again, or at the end."""

    def __init__(self, capacity):
        self.buffers = [np.zeros(capacity, np.uint8) for _ in range(2)]
        self.pending = [[], []]
        self.turn = 0

    def next_buffer(self):
        self.turn = 1 - self.turn
        self.flush(self.turn)
        return self.buffers[self.turn].data

    def send(self, start, size, address):
        assert start + size <= len(self.buffers[self.turn])
        self.pending[self.turn].append((address, self.buffers[self.turn].ctypes.data + start, size))

    def flush(self, turn):
        while self.pending[turn]:
            ctypes.memmove(*self.pending[turn].pop())

    def finish(self):
        self.flush(0)
        self.flush(1)


def streamed(path, lanes, capacity, names=None):
    with tfio.open(path) as checkpoint:
        extents = [checkpoint.stored(name) for name in names or checkpoint]
        arrays = {extent.name: np.zeros(extent.shape, extent.dtype.numpy) for extent in extents}
        streaming.stream({extent: arrays[extent.name].ctypes.data for extent in extents}, lanes, capacity)
    return arrays


def random_bytes(sizes):
    random = np.random.default_rng(0)
    return {f"t{number}": random.integers(1, 256, size, np.uint8) for number, size in enumerate(sizes)}


@given(
    sizes=st.lists(st.integers(1, 6000), min_size=1, max_size=10),
    capacity=st.sampled_from([64, 1000, 8192]),
    threads=st.integers(1, 4),
    shards=st.integers(1, 2),
    step=st.integers(1, 2),
)
def test_every_byte_arrives(tmp_path_factory, sizes, capacity, threads, shards, step):
    path, tensors = tmp_path_factory.mktemp("streamed") / "model", random_bytes(sizes)
    tfio.save(path, tensors, shards=min(shards, len(sizes)))
    names = list(tensors)[::step]
    arrays = streamed(path, [LateLane(capacity) for _ in range(threads)], capacity, names)
    np.testing.assert_equal(arrays, {name: tensors[name] for name in names})


def test_small_neighbours_share_a_read(tmp_path):
    tfio.save(tmp_path / "model", random_bytes([100] * 25 + [2500]))
    with tfio.open(tmp_path / "model") as checkpoint:
        chunks = list(streaming.chunks(map(checkpoint.stored, checkpoint), 1000))
    assert [len(chunk) for chunk in chunks] == [10, 10, 5, 1, 1, 1]


@pytest.mark.parametrize("byte", [1000, 2499, 3999])
def test_a_flipped_bit_is_blamed_on_its_tensor_and_leaves_nothing_pending(tmp_path, byte):
    tfio.save(tmp_path / "model", random_bytes([1000, 3000, 1000]))
    shard = tmp_path / "model.data-00000-of-00001"
    data = bytearray(shard.read_bytes())
    data[byte] ^= 1
    shard.write_bytes(data)
    lanes = [LateLane(256) for _ in range(3)]
    with tfio.open(tmp_path / "model") as checkpoint, pytest.raises(DataLossError, match="'t1'"):
        destination = np.zeros(5000, np.uint8)
        extents = map(checkpoint.stored, checkpoint)
        streaming.stream({extent: destination.ctypes.data + extent.offset for extent in extents}, lanes, 256)
    assert all(lane.pending == [[], []] for lane in lanes)
