"""Open files: the objects that a filesystem hands out."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from tfio.errors import DataLossError, InvalidArgumentError

if TYPE_CHECKING:
    from tfio.filesystems.base import FileStat

Buffer = Any  # bytes, a memoryview, a contiguous array: collections.abc.Buffer needs Python 3.12


def byte_view(buffer: Buffer) -> memoryview:
    """`buffer` as flat bytes, without a copy."""
    view = memoryview(buffer)
    return view.cast("B") if view.nbytes else memoryview(bytearray())  # shapes with a zero cannot be cast


class RandomAccessFile(ABC):
    """One version of a file, readable from many threads at once. A subclass supplies `read`."""

    def __init__(self, url: str, stat: FileStat) -> None:
        self.url = url
        self.stat = stat
        self.size = stat.size

    @abstractmethod
    def read(self, offset: int, size: int) -> bytes:
        """`size` bytes from `offset`; fewer where the file ends."""

    def read_into(self, offset: int, buffer: Buffer) -> int:
        """Fill `buffer` from `offset` and return the count of bytes, which is short where the file ends."""
        view = byte_view(buffer)
        data = self.read(offset, len(view))
        view[: len(data)] = data
        return len(data)

    def read_exact(self, offset: int, size: int) -> bytes:
        """Exactly `size` bytes. A range outside the file is a `DataLossError`, raised before anything is allocated."""
        if offset >= 0 and 0 <= size <= self.size - offset:
            data = self.read(offset, size)
            if len(data) == size:
                return data
        raise DataLossError(f"{self.url} is cut short: it has {self.size} bytes; {size} are needed at byte {offset}")

    def region(self) -> memoryview:
        """The whole file as read-only memory, which outlives `close`: mapped if possible, otherwise a copy."""
        data = bytearray(self.size)
        return memoryview(data)[: self.read_into(0, data)].toreadonly()

    def stream(self) -> io.BufferedReader:
        """An ordinary binary file object with a position of its own. Closing it leaves this file open."""
        return io.BufferedReader(Cursor(self))

    def close(self) -> None:  # noqa: B027 - most files hold nothing to release
        """Release the file. Closing twice is harmless."""

    def _available(self, offset: int, size: int) -> int:
        """How many of the `size` bytes at `offset` exist."""
        if offset < 0 or size < 0:
            raise InvalidArgumentError(f"{self.url}: cannot read {size} bytes at byte {offset}")
        return max(0, min(size, self.size - offset))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Cursor(io.RawIOBase):
    """A position in a `RandomAccessFile`, for libraries that want a file object."""

    def __init__(self, file: RandomAccessFile) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError(f"{self._file.url}: cannot seek to byte {position}")
        self._position = position
        return position

    def readinto(self, buffer: Buffer) -> int:
        count = self._file.read_into(self._position, buffer)
        self._position += count
        return count

    def readall(self) -> bytes:
        data = self._file.read(self._position, self._file.size)
        self._position += len(data)
        return data


class WritableFile(ABC):
    """A file being written from start to end. Leaving a `with` block on an error calls `abort`, not `close`."""

    @abstractmethod
    def write(self, data: Buffer) -> None:
        """Append all of `data`, which the caller may reuse afterwards."""

    @abstractmethod
    def tell(self) -> int:
        """The size of the file so far."""

    @abstractmethod
    def close(self) -> None:
        """Finish the file. Closing twice is harmless."""

    def flush(self) -> None:  # noqa: B027 - optional
        """Hand buffered bytes to the filesystem."""

    def sync(self) -> None:
        """Make the bytes written so far durable, where the filesystem can."""
        self.flush()

    def abort(self) -> None:
        """Give up. A filesystem that publishes files on `close` publishes nothing."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()
