"""Counting how often each integer occurs, in a whole tensor or in each of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, Shape, Spec, op
from tfio.runtime.ops.common import INDICES, check, scalar
from tfio.runtime.ops.sparse.common import check_sparse, filled, groups_of, length_of, sparse_spec
from tfio.runtime.ops.sparse.rows import check_splits, places_in_rows

_WEIGHTS = (*INDICES, dtypes.float32, dtypes.float64)
_COUNTS = "output_indices: int64, output_values: output_type, output_dense_shape: int64"

# A column with the row of each value, and a list with the number of rows. For a vector, both are empty.
Rows = tuple[Array, Sequence[int]]


def _dense_rows(values: Array) -> Rows:
    check(values.ndim <= 2, "the values must be a vector or a matrix")
    if values.ndim < 2:
        return np.empty((values.size, 0), np.int64), []
    return np.repeat(np.arange(len(values)), values.shape[1])[:, None], [len(values)]


def _sparse_rows(indices: Array, values: Array, shape: Array) -> Rows:
    check_sparse(indices, values, shape)
    check(len(shape) in (1, 2), "the values must be a vector or a matrix")
    return indices[:, :-1], shape[:-1].tolist()


def _ragged_rows(splits: Array, values: Array) -> Rows:
    check_splits(splits, values.size)
    return places_in_rows(splits)[0][:, None], [len(splits) - 1]


def _entries(rows: Rows, values: Array, limit: int | None, weights: Array) -> tuple[Array, Array]:
    """The index in the result and the weight of each value under the limit."""
    check(not weights.size or weights.shape == values.shape, "there must be no weights, or one for each value")
    check((values >= 0).all(), "the values must not be negative")
    kept = slice(None) if limit is None else values.ravel() < limit
    amounts = weights.ravel() if weights.size else np.ones(values.size, weights.dtype)
    return np.column_stack([rows[0], values.ravel()])[kept], amounts[kept]


def _bins(rows: Rows, values: Array, size: Array, weights: Array, binary: bool) -> Array:
    count = scalar(size, "the size")
    indices, amounts = _entries(rows, values, count, weights)
    bins = filled([*rows[1], count], 0, weights.dtype)
    if binary:
        bins[tuple(indices.T)] = 1
    else:
        np.add.at(bins, tuple(indices.T), amounts)
    return bins


def _bins_shape(batch: Shape, size: Spec) -> Shape:
    return None if batch is None else (*batch, max(size.ints[0], 0) if size.ints else None)


@op("indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T -> output: T", Tidx=INDICES, T=_WEIGHTS)
def SparseBincount(
    indices: Array, values: Array, dense_shape: Array, size: Array, weights: Array, *, binary_output: bool = False
) -> Array:
    """DenseBincount of a sparse tensor."""
    return _bins(_sparse_rows(indices, values, dense_shape), values, size, weights, binary_output)


@SparseBincount.no_grad().shape
def _sparse_bincount_shape(indices: Spec, values: Spec, dense_shape: Spec, size: Spec, *_: Spec, **attrs: Any) -> Shape:
    shape = dense_shape.as_shape()
    return _bins_shape(shape and shape[:-1], size)


@op("splits: int64, values: Tidx, size: Tidx, weights: T -> output: T", Tidx=INDICES, T=_WEIGHTS)
def RaggedBincount(splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool = False) -> Array:
    """DenseBincount of a ragged matrix."""
    return _bins(_ragged_rows(splits, values), values, size, weights, binary_output)


@RaggedBincount.no_grad().shape
def _ragged_bincount_shape(splits: Spec, values: Spec, size: Spec, weights: Spec, **_: Any) -> Shape:
    count = length_of(splits)
    return _bins_shape((count and count - 1,), size)


def _counts(rows: Rows, values: Array, weights: Array, minlength: int, maxlength: int, binary: bool) -> Any:
    indices, amounts = _entries(rows, values, None if maxlength < 0 else maxlength, weights)
    distinct, places = groups_of(indices)
    totals = np.zeros(len(distinct), weights.dtype)
    np.add.at(totals, places, amounts)
    width = max(distinct[:, -1].max(initial=0) + 1, minlength) if maxlength < 0 else maxlength
    return distinct, np.ones_like(totals) if binary else totals, [*rows[1], width]


@op(f"values: T, weights: output_type -> {_COUNTS}", T=INDICES, output_type=_WEIGHTS)
def DenseCountSparseOutput(
    values: Array, weights: Array, *, minlength: int = -1, maxlength: int = -1, binary_output: bool
) -> Any:
    """DenseBincount as a sparse tensor, as wide as the values need within these bounds."""
    return _counts(_dense_rows(values), values, weights, minlength, maxlength, binary_output)


DenseCountSparseOutput.no_grad().shape(lambda values, weights, **_: sparse_spec(values.rank))


@op(
    f"indices: int64, values: T, dense_shape: int64, weights: output_type -> {_COUNTS}", T=INDICES, output_type=_WEIGHTS
)
def SparseCountSparseOutput(
    indices: Array,
    values: Array,
    dense_shape: Array,
    weights: Array,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    binary_output: bool,
) -> Any:
    """SparseBincount as a sparse tensor, as wide as the values need within these bounds."""
    return _counts(_sparse_rows(indices, values, dense_shape), values, weights, minlength, maxlength, binary_output)


SparseCountSparseOutput.no_grad().shape(lambda indices, values, shape, weights, **_: sparse_spec(shape.size))


@op(f"splits: int64, values: T, weights: output_type -> {_COUNTS}", T=INDICES, output_type=_WEIGHTS)
def RaggedCountSparseOutput(
    splits: Array, values: Array, weights: Array, *, minlength: int = -1, maxlength: int = -1, binary_output: bool
) -> Any:
    """RaggedBincount as a sparse tensor, as wide as the values need within these bounds."""
    return _counts(_ragged_rows(splits, values), values, weights, minlength, maxlength, binary_output)


RaggedCountSparseOutput.no_grad().shape(lambda *inputs, **_: sparse_spec(2))
