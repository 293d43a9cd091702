"""A place on a filesystem: the value through which the rest of tfio touches files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, Union

from tfio.errors import AlreadyExistsError, OpError
from tfio.filesystems import registry
from tfio.filesystems.base import FileStat, FileSystem
from tfio.filesystems.failures import redact, translate
from tfio.filesystems.files import RandomAccessFile, WritableFile
from tfio.filesystems.local import LOCAL

PathLike = Union[str, "os.PathLike[str]", "Location"]
T = TypeVar("T")
_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")


class Location:
    """A filesystem and a path on it. Immutable, hashable and picklable; making one does no I/O."""

    __slots__ = ("_before", "filesystem", "path")
    filesystem: FileSystem
    path: str
    _before: str

    def __init__(self, where: PathLike) -> None:
        if isinstance(where, Location):
            self.filesystem, self._before, self.path = where.filesystem, where._before, where.path
        elif isinstance(where, str) and _URL.match(where):
            self.filesystem, self._before, self.path = registry.resolve(where)
        else:
            self.filesystem, self._before, self.path = LOCAL, "", os.fsdecode(where)

    @property
    def text(self) -> str:
        """The path or URL that leads back here. It may hold credentials: use `url` in messages."""
        return self._before + self.path

    @property
    def url(self) -> str:
        return redact(self.text) or "."

    @property
    def local_path(self) -> str | None:
        return (self.path or ".") if self.filesystem is LOCAL else None

    @property
    def name(self) -> str:
        return self.filesystem.split(self.path)[1]

    @property
    def parent(self) -> Location:
        return self._at(self.filesystem.split(self.path)[0])

    def join(self, *names: str) -> Location:
        path = self.path
        for name in names:
            path = self.filesystem.join(path, name)
        return self._at(path)

    __truediv__ = join

    def with_name(self, name: str) -> Location:
        return self.parent.join(name)

    def plus(self, suffix: str) -> Location:
        return self._at(self.path + suffix)

    def absolute(self) -> Location:
        return self._at(os.path.join(os.getcwd(), self.path)) if self.filesystem is LOCAL else self

    def stat(self) -> FileStat:
        return self._call(self.filesystem.stat)

    def stat_or_none(self) -> FileStat | None:
        return self.stat() if self.exists() else None

    def exists(self) -> bool:
        return self._call(self.filesystem.exists)

    def is_dir(self) -> bool:
        stat = self.stat_or_none()
        return stat is not None and stat.is_directory

    def is_file(self) -> bool:
        stat = self.stat_or_none()
        return stat is not None and not stat.is_directory

    def listdir(self) -> list[str]:
        return sorted(self._call(self.filesystem.listdir))

    def open(self) -> RandomAccessFile:
        file = self._call(self.filesystem.open_random_access)
        file.url = self.url
        return file

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(0, file.size)

    def open_writable(self, append: bool = False) -> WritableFile:
        return self._call(self.filesystem.open_appendable if append else self.filesystem.open_writable)

    @contextmanager
    def write_atomically(self, overwrite: bool = False) -> Iterator[WritableFile]:
        if not overwrite and self.exists():
            raise AlreadyExistsError(f"{self} already exists")
        temporary = self.with_name(f".tfio-{os.urandom(8).hex()}.tmp")
        try:
            with temporary.open_writable() as file:
                yield file
            temporary.rename(self)
        except BaseException:
            with suppress(OpError):
                temporary.delete()
            raise

    def rename(self, target: Location) -> None:
        self._call(self.filesystem.rename, target.path)

    def delete(self, missing_ok: bool = False) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            self._call(self.filesystem.delete_file)

    def makedirs(self) -> None:
        self._call(self.filesystem.makedirs)

    def _call(self, op: Callable[..., T], *arguments: Any) -> T:
        try:
            return op(self.path, *arguments)
        except Exception as error:
            raise translate(error, self.url) from None

    def _at(self, path: str) -> Location:
        other = Location(self)
        other.path = path
        return other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.url

    def __repr__(self) -> str:
        return f"Location({self.url!r})"
