"""Pluggable filesystems, with a block cache in front of the remote ones."""

from typing import TYPE_CHECKING

from tfio._lazy import lazy_names
from tfio.filesystems.base import FileStat, FileSystem
from tfio.filesystems.files import RandomAccessFile, WritableFile
from tfio.filesystems.location import Location, PathLike
from tfio.filesystems.options import Option
from tfio.filesystems.registry import get_options, register, set_options, unregister
from tfio.filesystems.settings import configure

if TYPE_CHECKING:
    from tfio.filesystems.bridge import as_fsspec
    from tfio.filesystems.cache import cache_stats, clear_cache
    from tfio.filesystems.config import load_config, load_plugin, snapshot
    from tfio.filesystems.fuse import serve_fuse
    from tfio.filesystems.mounts import mount
    from tfio.filesystems.transfer import copy

__all__ = [
    "FileStat",
    "FileSystem",
    "Location",
    "Option",
    "PathLike",
    "RandomAccessFile",
    "WritableFile",
    "as_fsspec",
    "cache_stats",
    "clear_cache",
    "configure",
    "copy",
    "get_options",
    "load_config",
    "load_plugin",
    "mount",
    "register",
    "serve_fuse",
    "set_options",
    "snapshot",
    "unregister",
]

# Reading a local file needs none of these.
__getattr__, __dir__ = lazy_names(
    __name__,
    {
        ".bridge": ["as_fsspec"],
        ".cache": ["cache_stats", "clear_cache"],
        ".config": ["load_config", "load_plugin", "snapshot"],
        ".fuse": ["serve_fuse"],
        ".mounts": ["mount"],
        ".transfer": ["copy"],
    },
)
