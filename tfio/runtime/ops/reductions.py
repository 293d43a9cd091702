"""Ops that reduce some axes to one value."""

import math

from tfio import dtypes
from tfio.runtime.core import Array, ArrayModule, Ints, Tensor, ops
from tfio.runtime.ops.common import NUMBERS, widen
from tfio.runtime.ops.families import reduction

Sum = reduction(
    "Sum",
    NUMBERS,
    lambda xp, x, axes, keepdims: widen(x).sum(axes, keepdims=keepdims),
    "The sum.",
    grad=lambda dy, y, x, axes: dy,
)


def _mean(xp: ArrayModule, x: Array, axes: Ints, keepdims: bool) -> Array:
    total = widen(x).sum(axes, keepdims=keepdims)
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind in "iu":
        return xp.sign(total) * (abs(total) // max(count, 1))  # rounded towards zero
    return total / count


def _mean_grad(dy: Tensor, y: Tensor, x: Tensor, axes: Tensor) -> Tensor:
    sizes = x.spec.size, y.spec.size
    if sizes[0] and sizes[1]:
        return dy / (sizes[0] // sizes[1])
    x_size, y_size = (ops.Cast(ops.Size(t, out_type=dtypes.int64), DstT=dtypes.float64) for t in (x, y))
    return dy / ops.Cast(x_size / y_size, DstT=dy.dtype)


Mean = reduction("Mean", NUMBERS, _mean, "The mean, rounded towards zero for integers.", grad=_mean_grad)
Prod = reduction("Prod", NUMBERS, lambda xp, x, axes, keepdims: widen(x).prod(axes, keepdims=keepdims), "The product.")
Any = reduction(
    "Any", [dtypes.bool_], lambda xp, x, axes, keepdims: x.any(axes, keepdims=keepdims), "Whether any is true."
)
All = reduction(
    "All", [dtypes.bool_], lambda xp, x, axes, keepdims: x.all(axes, keepdims=keepdims), "Whether all are true."
)
