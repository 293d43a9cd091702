"""Reductions over the values that a sparse tensor has. Its implicit zeros take no part."""

from typing import Any

import numpy as np

from tfio.runtime.core import Array, Op, Shape, Spec, Tensor, composite, op, ops
from tfio.runtime.core.spec import to_axis
from tfio.runtime.ops.common import FLOATS, NUMBERS, REALS, unknown_dims
from tfio.runtime.ops.sparse.common import check_sparse, groups_of, length_of, sparse_spec

_INPUTS = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32"


def _reduced(shape: Any, axes: list[int], keep_dims: bool) -> list[Any]:
    gone = {to_axis(axis, len(shape)) for axis in axes}
    return [1 if axis in gone else size for axis, size in enumerate(shape) if keep_dims or axis not in gone]


@op("indices: int64, shape: int64, axes: int32 -> output_indices: int64, output_shape: int64, segment_ids: int64")
def _SparseGroups(indices: Array, shape: Array, axes: Array, *, keep_dims: bool = False) -> Any:
    """The indices and the shape that are left once these axes are reduced, and which index each value goes to."""
    check_sparse(indices, None, shape)
    gone = [to_axis(axis, len(shape)) for axis in axes.ravel().tolist()]
    left = np.where(np.isin(np.arange(len(shape)), gone), 0, indices) if keep_dims else np.delete(indices, gone, 1)
    distinct, places = groups_of(left)
    return distinct, _reduced(shape.tolist(), gone, keep_dims), places


def _dense_shape(indices: Spec, values: Spec, shape: Spec, axes: Spec, *, keep_dims: bool) -> Shape:
    sizes = shape.as_shape()
    if sizes is None or axes.ints is None:
        return unknown_dims(shape.size) if keep_dims else None
    return tuple(_reduced(sizes, axes.ints, keep_dims))


def _sparse_shape(*inputs: Spec, keep_dims: bool) -> tuple[Shape, Shape, Shape]:
    shape = _dense_shape(*inputs, keep_dims=keep_dims)
    return sparse_spec(None if shape is None else len(shape))


_SparseGroups.shape(lambda indices, *_, **attrs: ((None, None), (None,), (length_of(indices),)))


def _define(kind: str, noun: str, types: Any) -> None:
    """The two ops of one reduction."""

    def sparse(
        input_indices: Tensor,
        input_values: Tensor,
        input_shape: Tensor,
        reduction_axes: Tensor,
        *,
        keep_dims: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        indices, shape, ids = _SparseGroups(input_indices, input_shape, reduction_axes, keep_dims=keep_dims)
        return indices, getattr(ops, f"UnsortedSegment{kind}")(input_values, ids, ops.Shape(indices)[0]), shape

    def dense(
        input_indices: Tensor,
        input_values: Tensor,
        input_shape: Tensor,
        reduction_axes: Tensor,
        *,
        keep_dims: bool = False,
    ) -> Tensor:
        indices, values, shape = sparse(input_indices, input_values, input_shape, reduction_axes, keep_dims=keep_dims)
        return ops.SparseToDense(indices, shape, values, 0)

    doc = f"The {noun} of a sparse tensor's values along these axes"
    options = {"is_composite": True, "T": types}
    Op(f"SparseReduce{kind}", f"{_INPUTS} -> output: T", dense, doc=f"{doc}, or 0.", **options).shape(_dense_shape)
    signature = f"{_INPUTS} -> output_indices: int64, output_values: T, output_shape: int64"
    Op(f"SparseReduce{kind}Sparse", signature, sparse, doc=f"{doc}, as a sparse one.", **options).shape(_sparse_shape)


_define("Sum", "sum", NUMBERS)
_define("Max", "largest", REALS)


@composite("sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T", T=FLOATS)
def SparseSoftmax(sp_indices: Tensor, sp_values: Tensor, sp_shape: Tensor) -> Tensor:
    """The softmax of a sparse tensor's values along its last axis, in row-major order."""
    sp_indices, sp_values = ops.SparseReorder(sp_indices, sp_values, sp_shape)
    rows, _, ids = _SparseGroups(sp_indices, sp_shape, -1)
    count = ops.Shape(rows)[0]
    powers = ops.Exp(sp_values - ops.GatherV2(ops.StopGradient(ops.UnsortedSegmentMax(sp_values, ids, count)), ids, 0))
    return powers / ops.GatherV2(ops.UnsortedSegmentSum(powers, ids, count), ids, 0)


SparseSoftmax.shape(lambda indices, values, shape: values.shape)
