"""Every built-in filesystem, and plugins of each kind, pass the suite that tfio ships."""

import runpy
import shutil
import sqlite3
import uuid
import zlib
from contextlib import closing

import fsspec
import pytest

from tests.conftest import ROOT
from tests.filesystems.plugins import Vault, WritableVault
from tfio.filesystems import as_fsspec, mount, register, set_options
from tfio.testing import FileSystemSuite, WritableFileSystemSuite


def write_tree(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


class TestLocal(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        return scratch


class TestFileUrl(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        return scratch.as_uri()


class TestMemory(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        return f"memory://{uuid.uuid4().hex}"


class TestMount(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        mount("models", scratch)
        return "models://"


class TestFsspecInstance(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        register("disk", fsspec.filesystem("file"))
        return f"disk://{scratch}"


class TestThroughFsspecAndBack(WritableFileSystemSuite):
    def empty_directory(self, scratch):
        register("there", as_fsspec(scratch))
        return "there://folder"


class TestWritablePlugin(WritableFileSystemSuite):
    keeps_empty_directories = False

    def empty_directory(self, scratch):
        register("vault", WritableVault())
        return "vault://folder"


class TestBuckets(WritableFileSystemSuite):
    keeps_empty_directories = False

    @pytest.fixture(autouse=True, params=["s3", "gcs"])
    def _bucket(self, request):
        self.url = request.getfixturevalue(request.param)

    def empty_directory(self, scratch):
        return self.url


class TestMinimalPlugin(FileSystemSuite):
    def populate(self, files, scratch):
        register("vault", Vault(files))
        return "vault://"


class TestExamplePlugin(FileSystemSuite):
    def populate(self, files, scratch):
        with closing(sqlite3.connect(scratch / "models.db")) as database, database:
            database.execute("CREATE TABLE sqlar(name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB)")
            rows = [(name, len(data), min(data, zlib.compress(data), key=len)) for name, data in files.items()]
            database.executemany("INSERT INTO sqlar VALUES (?, 0, 0, ?, ?)", rows)
        register("sqlar", runpy.run_path(ROOT / "examples/tfio-sqlar/tfio_sqlar.py")["Sqlar"])
        set_options("sqlar", database=str(scratch / "models.db"))
        return "sqlar://"


class TestHttp(FileSystemSuite):
    @pytest.fixture(autouse=True, params=["ranges", "head", "etags"])
    def _server_without(self, request, web):
        self.web = web
        setattr(web, request.param, False)

    def populate(self, files, scratch):
        write_tree(self.web.folder / "top", files)
        return f"{self.web.url}/top"


class TestArchives(FileSystemSuite):
    @pytest.fixture(autouse=True, params=["zip", "tar", "gztar", "remote zip"])
    def _kind(self, request, web):
        self.web = web
        self.remote, _, self.format = request.param.rpartition(" ")

    def populate(self, files, scratch):
        path = shutil.make_archive(self.web.folder / "archive", self.format, write_tree(scratch, files))
        return f"{self.format[-3:]}://::{self.web.url + '/archive.zip' if self.remote else path}"


class TestFsspecChain(FileSystemSuite):
    def populate(self, files, scratch):
        return f"dir://::file://{write_tree(scratch, files)}"
