"""Sparse tensors packed as three strings or variants each, which is how loops and queues carry them."""

import dataclasses
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Array, Tensor, composite, op
from tfio.runtime.ops.common import check
from tfio.runtime.ops.expansion import MAX_OBJECTS, check_count
from tfio.runtime.ops.sparse.common import check_order, check_sparse, sparse_spec
from tfio.runtime.ops.sparse.rows import split_rows
from tfio.runtime.ops.strings.common import vector
from tfio.runtime.ops.strings.encodings import parse_tensor, serialize_tensor

_PACKED = (dtypes.string, dtypes.variant)
_SERIALIZE = "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> serialized_sparse: out_type"
_SPARSE = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"


@dataclasses.dataclass(frozen=True, eq=False)
class _Boxed:
    """A variant that holds one tensor."""

    array: Array
    dtype: DType

    def zeros(self) -> "_Boxed":
        return self  # a packed sparse tensor has no gradient, so nothing reads this


def _pack(parts: tuple[Array, Array, Array], dtype: DType, out_type: DType) -> Array:
    pack = serialize_tensor if out_type is dtypes.string else _Boxed
    return vector(map(pack, parts, (dtypes.int64, dtype, dtypes.int64)))


def _unpack(item: Any, dtype: DType) -> Array:
    if isinstance(item, bytes):
        return parse_tensor(item, dtype)
    check(isinstance(item, _Boxed) and item.dtype is dtype, f"a variant does not hold a tensor of {dtype}")
    return item.array


@op(_SERIALIZE, out_type=_PACKED)
def SerializeSparse(
    sparse_indices: Array, sparse_values: Array, sparse_shape: Array, *, T: DType, out_type: DType = dtypes.string
) -> Array:
    """A sparse tensor as a vector of its three components."""
    check_sparse(sparse_indices, sparse_values, sparse_shape, bounds=False)
    return _pack((sparse_indices, sparse_values, sparse_shape), T, out_type)


SerializeSparse.no_grad().shape(lambda *inputs, **_: (3,))


@op(_SERIALIZE, out_type=_PACKED)
def SerializeManySparse(
    sparse_indices: Array, sparse_values: Array, sparse_shape: Array, *, T: DType, out_type: DType = dtypes.string
) -> Array:
    """A matrix with the three components of each slice of a sparse tensor along its first axis."""
    check_sparse(sparse_indices, sparse_values, sparse_shape)
    check(len(sparse_shape) > 1, "the sparse tensor needs at least two axes")
    check_order(sparse_indices)
    splits = np.searchsorted(sparse_indices[:, 0], np.arange(check_count(sparse_shape[0], MAX_OBJECTS) + 1))
    slices = zip(split_rows(sparse_indices[:, 1:], splits), split_rows(sparse_values, splits), strict=True)
    return np.array([_pack((*part, sparse_shape[1:]), T, out_type) for part in slices], object).reshape(-1, 3)


SerializeManySparse.no_grad().shape(lambda indices, values, shape, **_: ((shape.as_shape() or (None,))[0], 3))


@op(f"serialized_sparse: Tserialized -> {_SPARSE}", Tserialized=_PACKED)
def DeserializeSparse(serialized_sparse: Array, *, dtype: DType) -> Any:
    """The packed sparse tensors, padded to one shape and stacked along all axes of the input but its last."""
    check(serialized_sparse.shape[-1:] == (3,) and serialized_sparse.size, "it takes rows of three, and at least one")
    batch, types = serialized_sparse.shape[:-1], (dtypes.int64, dtype, dtypes.int64)
    parts = [list(map(_unpack, row, types)) for row in serialized_sparse.reshape(-1, 3).tolist()]
    for part in parts:
        check_sparse(*part, bounds=False)
    indices, values, shapes = zip(*parts, strict=True)
    check(len(set(map(len, shapes))) == 1, "the sparse tensors must have one rank")
    places = np.array(list(np.ndindex(batch)), np.int64).repeat(list(map(len, values)), 0)
    return np.hstack([places, np.concatenate(indices)]), np.concatenate(values), [*batch, *np.max(shapes, 0)]


DeserializeSparse.no_grad().shape(lambda serialized_sparse, **_: sparse_spec(None))


@composite(f"serialized_sparse: string -> {_SPARSE}")
def DeserializeManySparse(serialized_sparse: Tensor, *, dtype: DType) -> Any:
    """The reverse of SerializeManySparse."""
    return DeserializeSparse(serialized_sparse, dtype=dtype)
