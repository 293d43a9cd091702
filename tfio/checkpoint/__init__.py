"""Reading, writing and editing checkpoints. The everyday functions are also in `tfio` itself."""

from typing import TYPE_CHECKING

from tfio._lazy import lazy_names

if TYPE_CHECKING:
    from tfio.checkpoint.damage import DamageError, Problem
    from tfio.checkpoint.extent import Extent
    from tfio.checkpoint.formats.v2.writer import BundleWriter
    from tfio.checkpoint.object_graph import ObjectGraph
    from tfio.checkpoint.opening import Checkpoint
    from tfio.checkpoint.reader import Reader
    from tfio.checkpoint.registry import Format, register_format
    from tfio.checkpoint.resolution import resolve
    from tfio.checkpoint.source import Source
    from tfio.checkpoint.stats import statistics
    from tfio.checkpoint.stored import Partitioned, StoredTensor
    from tfio.checkpoint.summary import summarize
    from tfio.checkpoint.target import Target, Writer
    from tfio.checkpoint.tensor_files import as_files
    from tfio.checkpoint.values import Streamed

__all__ = [
    "BundleWriter", "Checkpoint", "DamageError", "Extent", "Format", "ObjectGraph", "Partitioned", "Problem", "Reader",
    "Source", "StoredTensor", "Streamed", "Target", "Writer", "as_files", "register_format", "resolve", "statistics",
    "summarize",
]  # fmt: skip

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        ".damage": ["DamageError", "Problem"],
        ".extent": ["Extent"],
        ".formats.v2.writer": ["BundleWriter"],
        ".object_graph": ["ObjectGraph"],
        ".opening": ["Checkpoint"],
        ".reader": ["Reader"],
        ".registry": ["Format", "register_format"],
        ".resolution": ["resolve"],
        ".source": ["Source"],
        ".stats": ["statistics"],
        ".stored": ["Partitioned", "StoredTensor"],
        ".summary": ["summarize"],
        ".target": ["Target", "Writer"],
        ".tensor_files": ["as_files"],
        ".values": ["Streamed"],
    },
)
