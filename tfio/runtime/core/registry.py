"""Every op, by name."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING

from tfio.errors import AlreadyExistsError, UnknownNameError

if TYPE_CHECKING:
    from tfio.runtime.core.definition import Op


class RawOps:
    """The ops as attributes. Rules reach other ops through this, so families need not import each other."""

    def __getattr__(self, name: str) -> Op:
        raise AttributeError(_unknown(name))


ops = RawOps()
_by_name: dict[str, Op] = vars(ops)


def register(name: str, op: Op) -> None:
    if name in _by_name:
        raise AlreadyExistsError(f"an op named {name!r} exists already; add a kernel to it, or choose another name")
    _by_name[name] = op


def find_op(name: str) -> Op | None:
    """The op that a model file means by this name, if there is one."""
    return None if name.startswith("_") else _by_name.get(name)


def get_op(name: str) -> Op:
    """The op of this name, with its arguments, attributes and documentation."""
    if name not in _by_name:
        raise UnknownNameError(_unknown(name))
    return _by_name[name]


def list_ops() -> list[str]:
    """The name of every op, sorted. tfio's internal ops, whose names start with `_`, are left out."""
    return sorted(name for name in _by_name if not name.startswith("_"))


def _unknown(name: str) -> str:
    close = difflib.get_close_matches(name, list_ops())
    return f"there is no op named {name!r}" + (f"; did you mean {', '.join(close)}?" if close else "")
