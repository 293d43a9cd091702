"""Random access to what can only be read from start to end."""

import shutil
import tempfile
from collections.abc import Callable
from typing import Any

from tfio.errors import ResourceExhaustedError
from tfio.filesystems.forks import Recent
from tfio.filesystems.local import LocalFile

SPARE_DISK = 256 << 20  # left free, so that a decompression bomb cannot fill the disk
_CHUNK = 1 << 20

kept = Recent[Any](8)
"""Downloads and archives' indexes, by URL and version, which hold on to their temporary files."""


def spool(url: str, read: Callable[[int], bytes], size: int = 0) -> LocalFile:
    """Copy a stream of about `size` bytes to a nameless temporary file, which goes when the last reference does."""
    folder = tempfile.gettempdir()
    room = shutil.disk_usage(folder).free - SPARE_DISK
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    try:
        while max(size, file.tell()) <= room:
            chunk = memoryview(read(_CHUNK))
            if not chunk:
                return LocalFile(url, file)
            while chunk:
                chunk = chunk[file.write(chunk) :]
        raise ResourceExhaustedError(f"{url} needs more temporary space than {folder} has; set TMPDIR to a larger disk")
    except BaseException:
        file.close()
        raise
