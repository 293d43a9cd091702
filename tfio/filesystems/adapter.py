"""Any fsspec filesystem as one of tfio's."""

from __future__ import annotations

from typing import Any

from tfio.filesystems.base import FileStat, FileSystem
from tfio.filesystems.files import Buffer, WritableFile


class FsspecFileSystem(FileSystem):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def stat(self, path: str) -> FileStat:
        info = self._inner.info(path)
        return FileStat(info["size"] or 0, info["type"] == "directory")

    def listdir(self, path: str) -> list[str]:
        return [name.rstrip("/").rpartition("/")[2] for name in self._inner.ls(path, detail=False)]

    def read(self, path: str, offset: int, size: int) -> bytes:
        return self._inner.cat_file(path, start=offset, end=offset + size)

    def open_writable(self, path: str) -> WritableFile:
        return _Writer(self._inner.open(path, "wb"))

    def makedirs(self, path: str) -> None:
        self._inner.makedirs(path, exist_ok=True)

    def delete_file(self, path: str) -> None:
        self._inner.rm_file(path)


class _Writer(WritableFile):
    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, data: Buffer) -> None:
        self._file.write(data)

    def tell(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        self._file.close()
