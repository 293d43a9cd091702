"""Ops that make a tensor from a shape or a few numbers."""

import math
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, ArrayModule, Host, Shape, Spec, op, ops
from tfio.runtime.ops.common import FLOATS, INDICES, NUMBERS, check, same_shape, widen
from tfio.runtime.ops.families import over_leading_axes


@op("dims: index_type, value: T -> output: T", index_type=INDICES)
def Fill(xp: ArrayModule, dims: Host, value: Array) -> Array:
    """A tensor of this shape with `value` everywhere."""
    check(value.size == 1 and value.ndim <= 1, "the value must be a scalar")
    return xp.broadcast_to(value.reshape(()), dims.ravel().tolist()).copy()


Fill.shape(lambda dims, value: dims.as_shape())
Fill.grad(lambda dy, y, dims, value: (None, ops.Sum(ops.Reshape(dy, [-1]), 0)))


@op("x: T -> y: T")
def ZerosLike(xp: ArrayModule, x: Array) -> Array:
    """Zeros, empty strings or lists of zeros, shaped like `x`."""
    if x.dtype.kind == "O":
        return np.frompyfunc(lambda item: b"" if isinstance(item, bytes) else item.zeros(), 1, 1)(x)
    return xp.zeros(x.shape, x.dtype)


over_leading_axes(ZerosLike).no_grad().shape(lambda x: x.without_value())


@op("x: T -> y: T", T=(*NUMBERS, dtypes.bool_))
def OnesLike(xp: ArrayModule, x: Array) -> Array:
    """Ones, shaped like `x`."""
    return xp.ones(x.shape, x.dtype)


over_leading_axes(OnesLike).no_grad().shape(same_shape)


@op("start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx", Tidx=INDICES + FLOATS)
def Range(xp: ArrayModule, start: Host, limit: Host, delta: Host) -> Array:
    """Numbers from `start`, `delta` apart, that stop short of `limit`."""
    steps = xp.arange(_range_size(start, limit, delta), dtype=widen(start).dtype)
    return start.item() + steps * delta.item()


def _range_size(start: Any, limit: Any, delta: Any) -> int:
    check(start.size == limit.size == delta.size == 1, "start, limit and delta must be scalars")
    check(delta != 0, "delta must not be 0")
    check(start <= limit if delta > 0 else start >= limit, f"steps of {delta} do not lead from {start} to {limit}")
    if start.dtype.kind == "i":
        return len(range(start.item(), limit.item(), delta.item()))
    return math.ceil(abs((limit - start) / delta).item())  # rounded in the tensors' own precision


@Range.shape
def _range_shape(start: Spec, limit: Spec, delta: Spec) -> Shape:
    values = start.value, limit.value, delta.value
    return (None,) if any(value is None for value in values) else (_range_size(*values),)


Range.no_grad()
