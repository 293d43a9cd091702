"""Public names that are imported on first use, so that a program pays only for what it touches."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy_names(
    package: str, names: dict[str, list[str]], modules: dict[str, str] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `names` is by the module that defines them; `modules` by public name."""
    homes = {name: module for module, defined in names.items() for name in defined}
    whole = modules or {}

    def get(name: str) -> Any:
        if name in homes:
            value = getattr(importlib.import_module(homes[name], package), name)
        elif name in whole:
            value = importlib.import_module(whole[name], package)
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    return get, lambda: sorted({*vars(sys.modules[package]), *homes, *whole})
