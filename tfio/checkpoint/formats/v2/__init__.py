"""TensorFlow's V2 bundle: `PREFIX.index`, a table of entries, and `PREFIX.data-SSSSS-of-NNNNN`, the values."""

from tfio.checkpoint.formats.v2.reader import BundleReader, is_index
from tfio.checkpoint.registry import Format

FORMAT = Format("tf-v2", is_index, BundleReader, suffixes=(".index",))
