"""The files that hold a checkpoint's values: opened on first use, and diagnosed when they fall short."""

import threading

from tfio.checkpoint.damage import HEAD_BYTES, DamageError, Problem, impostor
from tfio.errors import FailedPreconditionError, NotFoundError
from tfio.filesystems import Location, RandomAccessFile

MAX_OPEN_FILES = 64  # for each checkpoint; some have thousands of shards, and macOS allows a process 256 files


class DataFiles:
    """The open files of one checkpoint."""

    def __init__(self) -> None:
        self._open: dict[DataFile, RandomAccessFile] = {}
        self._lock = threading.Lock()
        self._closed = False

    def add(self, location: Location, expected_size: int | None = None) -> "DataFile":
        """A file that will be opened when it is needed. `expected_size` is where the index says that it ends."""
        return DataFile(self, location, expected_size)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._open:
                self._open.popitem()[1].close()

    def _get(self, file: "DataFile") -> RandomAccessFile:
        opened = self._open.get(file)
        if opened is not None:
            return opened
        with file._opening:  # one lock for each file, so that different shards open at the same time
            if self._closed:
                raise FailedPreconditionError(f"{file.location}: the checkpoint has been closed")
            opened = self._open.get(file) or file._connect()
            with self._lock:
                self._open[file] = opened
                if len(self._open) > MAX_OPEN_FILES:  # not closed, as a thread may be reading it: it closes when freed
                    del self._open[next(iter(self._open))]
            return opened


class DataFile:
    """One file of values. Its errors are `DamageError`s that name the tensor being read."""

    def __init__(self, files: DataFiles, location: Location, expected_size: int | None) -> None:
        self.location = location
        self.expected_size = expected_size
        self._files = files
        self._opening = threading.Lock()

    def open(self, tensor: str | None = None, end: int = 0) -> RandomAccessFile:
        """The open file, provided that it reaches byte `end`."""
        try:
            file = self._files._get(self)
        except DamageError as error:
            raise error.problem._replace(tensors=() if tensor is None else (tensor,)).error() from None
        if end > file.size:
            needed = max(end, self.expected_size or 0)
            raise self.damage(tensor, "truncated", f"is truncated: it has {file.size:,} of {needed:,} bytes")
        return file

    def damage(self, tensor: str | None, kind: str, description: str) -> DamageError:
        return Problem(self.location.url, kind, description, () if tensor is None else (tensor,)).error()

    def checksum_error(self, tensor: str) -> DamageError:
        description = "fails its checksum"
        size = self.open(tensor).size
        if self.expected_size is not None and size > self.expected_size:
            description += (
                f" and has {size:,} bytes where the index expects {self.expected_size:,}"
                " (it may be from another save, or have had its line endings converted)"
            )
        return self.damage(tensor, "checksum", description)

    def _connect(self) -> RandomAccessFile:
        try:
            file = self.location.open()
        except NotFoundError:
            raise self.damage(None, "missing", "is missing") from None
        if self.expected_size not in (None, 0, file.size) and (found := impostor(file.url, file.read(0, HEAD_BYTES))):
            file.close()
            raise found.error()
        return file
