"""Importing optional dependencies."""

import importlib
from types import ModuleType

from tfio.errors import UnimplementedError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra provides it. `purpose` starts the sentence, as in "Reading s3:// URLs"."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnimplementedError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f"Install tfio with its [{extra}] extra: pip install '.[{extra}]' in a checkout of tfio."
        ) from error
