"""The only way for an op to read a file. A graph chooses its own paths, so they are confined to the model's folder."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from tfio.errors import PermissionDeniedError
from tfio.filesystems import Location, PathLike

_folder: ContextVar[Location | None] = ContextVar("model folder", default=None)


@contextlib.contextmanager
def reading_from(folder: PathLike) -> Iterator[None]:
    """Let the ops in this block read the files under `folder`. Outside such a block, ops read no files."""
    token = _folder.set(Location(folder))
    try:
        yield
    finally:
        _folder.reset(token)


def read_asset(path: bytes) -> bytes:
    """The contents of a file of the model that is running. A relative path starts at the model's folder."""
    folder = _folder.get()
    if folder is None:
        raise PermissionDeniedError(f"no model is running, so ops may not read {path!r}; use reading_from(folder)")
    return confine(folder, path.decode(errors="surrogateescape")).read_bytes()


def confine(folder: Location, path: str) -> Location:
    """Where `path` leads from `folder`, which it must not leave."""
    if "\0" not in path and "://" not in path:
        if folder.local_path is not None:
            root = Path(os.path.realpath(folder.local_path))
            if (target := Path(os.path.realpath(root / path))).is_relative_to(root):
                return Location(target)
        else:
            names = path.replace("\\", "/").split("/")
            # A server may decode %2e%2e to "..", and fsspec reads "::" as a chain of filesystems.
            if names[0] and ".." not in names and "%" not in path and "::" not in path:
                return folder.join(*[name for name in names if name not in ("", ".")])
    raise PermissionDeniedError(f"the model may not read {path!r}, which is outside its folder, {folder}")
