"""The plugin interface: three required ops, and defaults for the rest."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tfio.errors import FailedPreconditionError, UnimplementedError
from tfio.filesystems.files import RandomAccessFile, WritableFile

COPY_CHUNK = 8 << 20


class FileStat(NamedTuple):
    """What is known of a path. `version` is any value that changes with the contents; `mtime` is in seconds."""

    size: int = 0
    is_directory: bool = False
    version: Hashable = None
    mtime: float | None = None


class FileSystem:
    """A store of files. `path` is always the part of the URL after "scheme://"."""

    remote = True
    """Whether reads are slow enough to go through the block cache."""

    atomic_writes = False
    """Whether a written file appears whole on `close`, as in an object store, so that it needs no temporary name."""

    def stat(self, path: str) -> FileStat:
        """Required. Raises `FileNotFoundError` when nothing is there."""
        raise self._lacks("stat")

    def listdir(self, path: str) -> list[str]:
        """Required. The bare names in a directory."""
        raise self._lacks("listdir")

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Required. Up to `size` bytes from `offset`; called from many threads at once."""
        raise self._lacks("read")

    def open_random_access(self, path: str) -> RandomAccessFile:
        stat = self.stat(path)
        if stat.is_directory:
            raise IsADirectoryError(path)
        return _PathFile(self, path, stat)

    def open_writable(self, path: str) -> WritableFile:
        """Create a file, or empty it."""
        raise self._lacks("open_writable")

    def open_appendable(self, path: str) -> WritableFile:
        """Create a file, or continue at its end."""
        raise self._lacks("open_appendable")

    def create_dir(self, path: str) -> None:
        raise self._lacks("create_dir")

    def delete_file(self, path: str) -> None:
        raise self._lacks("delete_file")

    def delete_dir(self, path: str) -> None:
        """Delete an empty directory."""
        raise self._lacks("delete_dir")

    def exists(self, path: str) -> bool:
        try:
            self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def makedirs(self, path: str) -> None:
        """Create a directory and its parents, unless it exists."""
        if self.exists(path):
            if not self.stat(path).is_directory:
                raise FailedPreconditionError("it is a file, not a directory")
            return
        parent = self.split(path)[0]
        if parent != path:
            self.makedirs(parent)
        self.create_dir(path)

    def copy(self, source: str, target: str) -> None:
        """Copy a file, replacing `target`."""
        with self.open_random_access(source) as reader, self.open_writable(target) as writer:
            for offset in range(0, reader.size, COPY_CHUNK):
                writer.write(reader.read(offset, COPY_CHUNK))

    def rename(self, source: str, target: str) -> None:
        """Move a file, replacing `target`."""
        self.copy(source, target)
        self.delete_file(source)

    def join(self, path: str, name: str) -> str:
        return f"{path}/{name}" if path and not path.endswith("/") else path + name

    def split(self, path: str) -> tuple[str, str]:
        """The directory and the last name, which is empty after a trailing slash."""
        directory, slash, name = path.rpartition("/")
        return directory or slash, name

    def _lacks(self, op: str) -> UnimplementedError:
        return UnimplementedError(f"{type(self).__name__} does not support {op}")


class _PathFile(RandomAccessFile):
    def __init__(self, filesystem: FileSystem, path: str, stat: FileStat) -> None:
        super().__init__(path, stat)
        self._filesystem = filesystem
        self._path = path

    def read(self, offset: int, size: int) -> bytes:
        size = self._available(offset, size)
        return self._filesystem.read(self._path, offset, size) if size else b""
