"""TensorFlow's files without TensorFlow."""

import importlib
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = {
    "dtypes": "tfio.dtypes",
    "errors": "tfio.errors",
    "filesystems": "tfio.filesystems",
    "gfile": "tfio.filesystems.gfile",
    "runtime": "tfio.runtime",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(_SUBMODULES[name])
    raise AttributeError(f"module 'tfio' has no attribute {name!r}")
