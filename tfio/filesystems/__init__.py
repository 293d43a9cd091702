"""Pluggable filesystems, with a block cache in front of the remote ones."""

from tfio.filesystems.base import FileStat, FileSystem
from tfio.filesystems.files import RandomAccessFile, WritableFile
from tfio.filesystems.location import Location, PathLike
from tfio.filesystems.registry import register

__all__ = ["FileStat", "FileSystem", "Location", "PathLike", "RandomAccessFile", "WritableFile", "register"]
