"""Conformance suites for authors of plugins. They are pytest classes to subclass, so they need pytest."""

import importlib
import sys
from typing import Any

_SUITES = {
    "DeviceSuite": "devices",
    "FileSystemSuite": "filesystems",
    "WritableFileSystemSuite": "filesystems",
}

__all__ = list(_SUITES)


def __getattr__(name: str) -> Any:
    if name not in _SUITES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import pytest

    module = f"{__name__}.{_SUITES[name]}"
    pytest.register_assert_rewrite(*{module} - sys.modules.keys())  # so that a failure shows its values
    return getattr(importlib.import_module(module), name)
