"""Glob patterns as TensorFlow reads them."""

import fnmatch
import re
from collections.abc import Callable

from tfio.errors import FailedPreconditionError
from tfio.filesystems.base import FileSystem, bare_names

_TOKEN = re.compile(r"\\(.)|\[(\^)?([^]]+)\]|(.)", re.DOTALL)
WILDCARD = re.compile(r"[*?[\\]")


def matching_paths(filesystem: FileSystem, pattern: str) -> list[str]:
    """The existing paths that match `pattern`. Only directories under its first wildcard are listed."""
    fixed, parts = pattern, list[str]()
    folder, below = pattern, list[str]()
    while (split := filesystem.split(folder))[0] != folder:
        folder, below = split[0], [split[1], *below]
        if WILDCARD.search(split[1]):
            fixed, parts = folder, below
    if not parts:
        return [fixed] if filesystem.exists(filesystem.translate_name(fixed)) else []
    paths = [fixed]
    for part in filter(None, parts):
        matches = _matcher(part)
        paths = [filesystem.join(path, name) for path in paths for name in _names(filesystem, path) if matches(name)]
    return paths


def _names(filesystem: FileSystem, path: str) -> list[str]:
    try:
        return bare_names(filesystem.listdir(filesystem.translate_name(path)))
    except (FileNotFoundError, NotADirectoryError, PermissionError, FailedPreconditionError):
        return []


def _matcher(part: str) -> Callable[[str], object]:
    """Respell what `fnmatch` lacks: backslash escapes and `[^...]`."""

    def respell(token: re.Match[str]) -> str:
        escaped, negated, members, plain = token.groups()
        if escaped:
            return f"[{escaped}]" if escaped in "*?[" else escaped
        return plain or f"[{'!' if negated else ''}{members}]"

    return re.compile(fnmatch.translate(_TOKEN.sub(respell, part))).match
