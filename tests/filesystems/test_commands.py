"""`tfio fs`, `tfio cache` and the storage options."""

import os

import pytest

from tests.cli.helpers import run, run_json
from tests.filesystems.fixtures import S3_KEYS
from tests.filesystems.test_conformance import write_tree
from tests.filesystems.test_registry import PLUGIN
from tfio.filesystems import copy


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path, {"run/a": b"\xff\r\n", "run/sub/b": b"bb", "other/a": b"other"}))
    return tmp_path


def test_ls():
    assert run("fs", "ls", "run").stdout == "a\nsub/\n"
    assert run("fs", "ls", "-r", "run").stdout == "a\nsub/\nsub/b\n"
    os.utime("run/a", (0, 86400))
    assert run("fs", "ls", "-l", "run/a").stdout.split()[3:] == ["3", "B", "1970-01-02T00:00:00Z", "run/a"]
    entry = {"name": "a", "url": "run/a", "size": 3, "is_directory": False, "mtime": 86400}
    assert run_json("fs", "ls", "run")["files"][0] == entry
    assert "absent: no such file" in run("fs", "ls", "absent", code=2).stderr


def test_names_stay_text(here):
    (here / "other/\x1b[31m").write_bytes(b"")
    assert "\x1b" not in run("fs", "ls", "other").stdout


def test_cat_is_exact(web):
    assert run("fs", "cat", "run/a", web.put("f", b"\0")).stdout_bytes == b"\xff\r\n\0"


def test_a_tree_goes_to_s3_and_back_and_away(here, s3_endpoint):
    options = [
        f"--storage-option=s3.{name}={value}" for name, value in {"endpoint_url": s3_endpoint, **S3_KEYS}.items()
    ]
    run(*options, "fs", "cp", "-r", "run", "s3://bucket/tree/")
    assert run("fs", "ls", "s3://bucket/tree/*/a").stdout == "s3://bucket/tree/run/a\n"
    run("fs", "cp", "-r", "s3://bucket/tree/run", "new/back")
    assert (here / "new/back/sub/b").read_bytes() == b"bb"
    assert "--recursive" in run("fs", "rm", "s3://bucket/tree", code=2).stderr
    run("fs", "rm", "-r", "s3://bucket/tree")
    run("fs", "ls", "s3://bucket/tree", code=2)


def test_cp_loses_nothing(here):
    assert "already exists" in run("fs", "cp", "run/a", "other", code=2).stderr
    assert "same file" in run("fs", "cp", "--overwrite", "run/a", "run", code=2).stderr
    assert "same name" in run("fs", "cp", "--overwrite", "run/a", "other/a", "new/", code=2).stderr
    assert "recursively" in run("fs", "cp", "run", "new", code=2).stderr
    assert (here / "other/a").read_bytes() == b"other" and not (here / "new").exists()
    run("fs", "cp", "--overwrite", "run/a", "other")
    assert (here / "other/a").read_bytes() == b"\xff\r\n"


def test_a_failed_download_leaves_no_file(web):
    web.faults.append(403)
    run("fs", "cp", web.put("f", b"data"), "other", code=2)
    assert os.listdir("other") == ["a"]


def test_progress_counts_every_byte():
    calls = []
    copy("run", "new", recursive=True, progress=lambda *call: calls.append(call))
    assert calls == [(3, 5), (5, 5)]


@pytest.mark.parametrize("doomed", [["run", "absent"], ["."], ["run/.."], ["./"], [""], ["memory://"]], ids=str)
def test_rm_removes_nothing_when_in_doubt(doomed):
    run("fs", "rm", "-r", *doomed, code=2)
    assert os.path.exists("run/a")


def test_plugin_and_its_options(here):
    (here / "echo.py").write_text(PLUGIN)
    assert run("fs", "cat", "echo://hi", "--storage-option", "echo.times=2", "--plugin", "echo.py").stdout == "hihi"
    (here / "broken.py").write_text("1 / 0")
    assert "ZeroDivisionError" in run("--plugin", "broken.py", "fs", "ls", code=2).stderr
    assert "no such file" in run("--plugin", "absent.py", "fs", "ls", code=2).stderr
    assert "a-secret" not in run("--storage-option", "token=a-secret", "fs", "ls", code=2).stderr


def test_cache(here, web):
    assert "No disk cache" in run("cache").stdout
    run("--cache-dir", "blocks", "fs", "cat", web.put("f", bytes(1000)))
    assert run_json("cache") == {"directory": str(here / "blocks"), "disk_bytes": 1012, "disk_limit": 10 << 30}
    assert "freed 1.0 kB" in run("cache", "clear").stdout
    assert run_json("cache")["disk_bytes"] == 0
