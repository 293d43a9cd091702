import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.cli.helpers import run
from tests.filesystems.fixtures import S3_KEYS

DATA = random.Random(6).randbytes(3_000_000)


def test_programs_read_a_web_server_from_many_threads(mounted, web):
    web.put("run/é f", DATA)
    with mounted(web.url, stop=signal.SIGINT) as folder:
        assert os.listdir(folder / "run") == ["é f"] and not (folder / "absent").exists()
        with open(folder / "run/é f", "rb") as file, ThreadPoolExecutor(8) as pool:
            offsets = range(0, len(DATA), 299_999)
            pieces = pool.map(lambda offset: os.pread(file.fileno(), 5000, offset), offsets)
            assert list(pieces) == [DATA[offset : offset + 5000] for offset in offsets]
        # In another process, since a page fault here would hold the GIL that the server needs.
        code = "import mmap, sys; sys.stdout.buffer.write(mmap.mmap(0, 0, access=mmap.ACCESS_READ)[:])"
        with open(folder / "run/é f", "rb") as file:
            assert subprocess.check_output([sys.executable, "-c", code], stdin=file) == DATA
        assert (folder / "run/é f").read_bytes() == DATA and web.sent("f") == len(DATA)
        with pytest.raises(OSError) as caught:
            (folder / "new").write_bytes(b"")
        assert caught.value.errno == errno.EROFS


def test_a_slow_read_holds_up_no_other(mounted, web):
    web.put("slow", b"slow")
    web.put("fast", b"fast")
    web.faults.extend(["stall"])
    with mounted(web.url) as folder, ThreadPoolExecutor(1) as pool:
        slow = pool.submit((folder / "slow").read_bytes)
        while web.faults:
            time.sleep(0.001)
        assert (folder / "fast").read_bytes() == b"fast"
        assert slow.result() == b"slow"
    assert [request.path for request in web.gets()] == ["/fast", "/slow"]


def test_an_old_handle_never_sees_a_new_version(mounted, web):
    web.put("f", DATA)
    with mounted(web.url) as folder, open(folder / "f", "rb", buffering=0) as old:
        assert old.read(10) == DATA[:10]
        web.put("f", DATA[::-1] + b"longer")
        assert (folder / "f").read_bytes() == DATA[::-1] + b"longer"
        with pytest.raises(OSError):
            os.pread(old.fileno(), 10, 2_500_000)


def test_tensorflow_reads_a_checkpoint_in_an_archive_on_s3(tf, mounted, s3, s3_endpoint, tmp_path):
    weights = np.arange(500_000, dtype=np.float32)
    tf.train.CheckpointManager(tf.train.Checkpoint(w=tf.Variable(weights)), str(tmp_path / "run"), 1).save()
    run("fs", "cp", shutil.make_archive(tmp_path / "run", "gztar", tmp_path / "run"), f"{s3}/run.tar.gz")
    options = {"endpoint_url": s3_endpoint, **S3_KEYS}
    with mounted(
        *(f"--storage-option=s3.{name}={value}" for name, value in options.items()), f"{s3}/run.tar.gz"
    ) as folder:
        np.testing.assert_array_equal(tf.train.load_variable(str(folder), "w/.ATTRIBUTES/VARIABLE_VALUE"), weights)


def test_it_fails_before_mounting(tmp_path, monkeypatch):
    for name in ("empty", "source"):
        (tmp_path / name).mkdir()
    (tmp_path / "source/f").write_bytes(b"text")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "mfusepy", None)
    for url, folder, message in [
        ("absent", "empty", "no such file"),
        ("nothing://x", "empty", "No filesystem serves"),
        ("source/f", "empty", "neither a directory nor an archive"),
        ("source", "absent", "create it first"),
        ("empty", "source", "not empty"),
        (".", "empty", "would contain itself"),
        ("source", "empty", "[fuse] extra"),
    ]:
        assert message in run("mount", url, folder, code=2).stderr
