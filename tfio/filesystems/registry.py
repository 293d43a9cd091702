"""Which filesystem serves which URL scheme."""

from __future__ import annotations

from tfio.filesystems.base import FileSystem
from tfio.filesystems.local import LOCAL

_filesystems: dict[str, FileSystem] = {"file": LOCAL}


def register(scheme: str, filesystem: FileSystem) -> None:
    """Serve "scheme://" URLs from `filesystem`."""
    _filesystems[scheme] = filesystem


def resolve(url: str) -> tuple[FileSystem, str, str]:
    """The filesystem of `url`, the text before its path, and the path."""
    scheme, _, path = url.partition("://")
    if scheme not in _filesystems:
        import fsspec

        from tfio.filesystems.adapter import FsspecFileSystem

        inner, path = fsspec.url_to_fs(url)
        return FsspecFileSystem(inner), "" if "://" in path else f"{scheme}://", path
    return _filesystems[scheme], f"{scheme}://", path
