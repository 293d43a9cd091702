import os
import signal

import numpy as np
import pytest

import tfio
from tests.cli.helpers import run
from tests.runtime.cluster.helpers import FIRST, SECOND, on
from tfio import filesystems
from tfio import runtime as rt
from tfio.errors import DataLossError, InvalidArgumentError, UnavailableError

TABLE = np.arange(70_000, dtype=np.float32).reshape(7, -1)

PLUGIN = """
import os, signal
from pathlib import Path
from tfio.filesystems import FileStat, FileSystem, register

class Trap(FileSystem):
    '''Local files. It notes who reads values, and kills the first to do so if a trigger is there.'''

    def stat(self, path):
        return FileStat(size=os.path.getsize(path), is_directory=os.path.isdir(path))

    def listdir(self, path):
        return os.listdir(path)

    def read(self, path, offset, size):
        if ".data-" in path and size > 10_000:
            Path(path).with_name(f"reader-{os.getpid()}").touch()
            try:
                Path(path).with_name("trigger").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return Path(path).read_bytes()[offset : offset + size]

register("trap", Trap(), replace=True)
"""


@pytest.fixture
def trap(tmp_path):
    """The URL of a checkpoint, through a plugin that workers get only from the client."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    filesystems.load_plugin(tmp_path / "plugin.py")
    tfio.save(tmp_path / "model", {"table": TABLE, "step": np.int64(3)})
    yield f"trap://{tmp_path}/model"
    filesystems.unregister("trap")


def spread(array, devices):
    pieces = []
    for device, piece in zip(devices, np.array_split(array, len(devices)), strict=True):
        with rt.device(device):
            pieces.append(rt.Variable(piece))
    return pieces


def test_commands_leave_all_reading_to_the_workers(scheduler, trap, tmp_path):
    for command in (
        ["verify", trap],
        ["convert", trap, tmp_path / "copy.safetensors"],
        ["average", trap, trap, "-o", tmp_path / "mean"],
        ["diff", trap, tmp_path / "copy.safetensors"],
        ["diff", trap, tmp_path / "mean"],
    ):
        assert run(*command, "--scheduler", scheduler).exit_code == 0
    readers = {path.name for path in tmp_path.glob("reader-*")}
    assert readers and f"reader-{os.getpid()}" not in readers


def test_a_stateless_job_survives_a_killed_worker(cluster, trap, tmp_path):
    (tmp_path / "trigger").touch()
    tfio.convert(trap, tmp_path / "copy", executor=cluster.executor())
    assert not (tmp_path / "trigger").exists()
    np.testing.assert_array_equal(tfio.load(tmp_path / "copy")["table"], TABLE)


def test_mounts_reach_the_workers(cluster, tmp_path):
    tfio.save(tmp_path / "model", {"table": TABLE})
    filesystems.mount("shared", tmp_path)
    try:
        assert cluster.executor().submit(tfio.list_variables, "shared://model").result() == [("table", [7, 10_000])]
        array = tfio.open("shared://model").to_dask("table", chunks=(2, -1))
        assert array.numblocks == (4, 1)
        np.testing.assert_array_equal(array.max(1).compute(scheduler=cluster.client), TABLE[:, -1])
    finally:
        filesystems.unregister("shared")


@pytest.mark.parametrize("value", [TABLE, np.float32(2), np.array([b"a", b"bc"], object), np.zeros((0, 3))])
def test_any_tensor_is_a_dask_array(tmp_path, value):
    pytest.importorskip("dask.array")
    tfio.save(tmp_path / "model", {"x": value})
    np.testing.assert_array_equal(tfio.open(tmp_path / "model").to_dask("x").compute(), value)


def test_a_sharded_save_restores_on_another_number_of_devices(cluster, tmp_path, monkeypatch):
    tensors = {"table": spread(TABLE, [FIRST, SECOND]), "step": np.int64(3)}
    with monkeypatch.context() as patch:
        patch.setattr(type(cluster.devices[0]), "copy_out", None)  # nothing may pass through the client
        rt.cluster.save_sharded(tmp_path / "model", tensors)
        restored = rt.cluster.restore_sharded(tmp_path / "model", [SECOND, "CPU:0", FIRST], axis=-1)
    assert len(list(tmp_path.glob("model.data-*-of-00003"))) == 3
    np.testing.assert_array_equal(tfio.load(tmp_path / "model")["table"], TABLE)
    assert [piece.shape for piece in restored["table"]] == [(7, 3334), (7, 3333), (7, 3333)]
    assert restored["table"][0].device == cluster.devices[1].name
    np.testing.assert_array_equal(np.hstack(restored["table"]), TABLE)
    assert [int(step) for step in restored["step"]] == [3, 3, 3]


def test_tensorflow_reads_a_sharded_save(tf, cluster, tmp_path):
    rt.cluster.save_sharded(tmp_path / "model", {"table": spread(TABLE, [FIRST, SECOND, FIRST])})
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path / "model"), "table"), TABLE)


def test_slices_must_fit_together(tmp_path):
    with pytest.raises(InvalidArgumentError, match="'x'"):
        rt.cluster.save_sharded(tmp_path / "model", {"x": [np.ones((2, 3)), np.ones((2, 2))]})
    assert not list(tmp_path.iterdir())


def test_slices_are_verified_although_read_in_part(tmp_path):
    tfio.save(tmp_path / "model", {"table": TABLE})
    with open(tmp_path / "model.data-00000-of-00001", "r+b") as file:
        file.write(b"\1")
    with pytest.raises(DataLossError, match="checksum"):
        rt.cluster.restore_sharded(tmp_path / "model", ["CPU:0", "CPU:0"])


def die_in_mid_shard():
    from tfio.checkpoint.formats.v2.writer import ShardWriter

    def add_slice(self, *args):
        self._file.write(b"partial")
        self._file.flush()
        os.kill(os.getpid(), signal.SIGKILL)

    ShardWriter.add_slice = add_slice


def test_an_interrupted_save_leaves_the_previous_checkpoint_whole(cluster, tmp_path):
    rt.cluster.save_sharded(tmp_path / "model", {"table": spread(TABLE, [FIRST, SECOND])})
    on(cluster, SECOND, die_in_mid_shard)
    with pytest.raises(UnavailableError, match="task:1"):
        rt.cluster.save_sharded(tmp_path / "model", {"table": spread(-TABLE, [FIRST, SECOND])}, overwrite=True)
    np.testing.assert_array_equal(tfio.load(tmp_path / "model")["table"], TABLE)
    assert len(list(tmp_path.glob("model.data-*"))) == 2
