"""A stored tensor as a Dask array."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any

import numpy as np

from tfio._extras import require

if TYPE_CHECKING:
    from tfio.checkpoint.opening import Checkpoint


class _Sliceable:
    """What Dask needs of an array. It pickles as the checkpoint's location, so each worker reads storage itself."""

    def __init__(self, checkpoint: Checkpoint, key: str) -> None:
        self._checkpoint = checkpoint
        self._key = key
        self.shape = checkpoint.shapes[key]
        self.ndim = len(self.shape)
        self.dtype = checkpoint.dtypes[key].numpy

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._checkpoint.read(self._key, index)


def to_dask(checkpoint: Checkpoint, key: str, chunks: Any = None) -> Any:
    arrays = require("dask.array", "cluster", "A chunked array")
    source = _Sliceable(checkpoint, key)
    if chunks is None:  # whole rows lie together in the file
        chunks = {0: "auto"} if source.ndim and checkpoint.dtypes[key].size else -1
    meta = np.empty((0,) * source.ndim, source.dtype)  # or Dask would read a slice to learn the type
    return arrays.from_array(source, chunks, name=f"tfio-{uuid.uuid4().hex}", fancy=False, meta=meta)
