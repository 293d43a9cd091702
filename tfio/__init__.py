"""TensorFlow's files without TensorFlow."""

from typing import TYPE_CHECKING

from tfio._lazy import lazy_names

if TYPE_CHECKING:
    from tfio import dtypes, errors
    from tfio.checkpoint.opening import Checkpoint, load, open
    from tfio.checkpoint.train import latest_checkpoint, list_variables, load_checkpoint, load_variable
    from tfio.checkpoint.verification import verify

__version__ = "0.1.0"

__all__ = [
    "Checkpoint", "dtypes", "errors", "latest_checkpoint", "list_variables", "load", "load_checkpoint",
    "load_variable", "open", "verify",
]  # fmt: skip

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        ".checkpoint.opening": ["Checkpoint", "load", "open"],
        ".checkpoint.train": ["latest_checkpoint", "list_variables", "load_checkpoint", "load_variable"],
        ".checkpoint.verification": ["verify"],
    },
    modules={
        "checkpoint": ".checkpoint",
        "dtypes": ".dtypes",
        "errors": ".errors",
        "filesystems": ".filesystems",
        "gfile": ".filesystems.gfile",
        "runtime": ".runtime",
    },
)
