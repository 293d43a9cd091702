"""Typed options of filesystems."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from tfio.errors import InvalidArgumentError

_SECRET_NAME = re.compile(r"secret|token|passw|key|credential|auth|header|cookie|sig|connection_string", re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


class Option:
    """A typed option, declared in a filesystem's class and read as an attribute: `region = Option(str, "eu")`.

    `kind` is str, int, float, bool, bytes, list or dict. The value of a secret option is never shown.
    """

    def __init__(self, kind: type, default: Any = None, *, secret: bool = False) -> None:
        self.kind = kind
        self.default = default
        self.secret = secret

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else self.default  # a value that was set shadows this descriptor

    def convert(self, name: str, value: Any) -> Any:
        """`value` as this option's type. Text, as from a command line, is parsed."""
        import json

        parsers: dict[type, Callable[[str], Any]] = {
            bool: lambda text: _BOOLEANS[text.lower()],
            bytes: str.encode,
            dict: json.loads,
            list: json.loads,
        }
        try:
            parsed = parsers.get(self.kind, self.kind)(value) if isinstance(value, str) else value
        except (KeyError, ValueError):
            parsed = value
        if self.kind is float and type(parsed) is int:
            return float(parsed)
        if isinstance(parsed, self.kind) and isinstance(parsed, bool) == (self.kind is bool):
            return parsed
        given = "" if self.secret else f", not {value!r}"
        raise InvalidArgumentError(f"Option {name!r} must be of type {self.kind.__name__}{given}")


def is_secret(name: str) -> bool:
    """Whether an option that nobody declared is likely to hold a credential."""
    return _SECRET_NAME.search(name) is not None


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: "***" if is_secret(name) else without_secrets(value) if isinstance(value, Mapping) else value
        for name, value in sorted(options.items())
    }
