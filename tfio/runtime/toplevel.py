"""The functions that TensorFlow has at its top level, such as `tf.reshape` and `tf.reduce_sum`."""

import builtins
from collections.abc import Sequence
from typing import Any

from tfio import dtypes
from tfio.runtime.arrays import (
    batch_to_space,
    bitcast,
    boolean_mask,
    broadcast_to,
    cast,
    concat,
    dynamic_partition,
    dynamic_stitch,
    ensure_shape,
    expand_dims,
    fill,
    gather,
    gather_nd,
    identity,
    linspace,
    meshgrid,
    one_hot,
    ones,
    ones_like,
    pad,
    range,
    rank,
    repeat,
    reshape,
    reverse,
    reverse_sequence,
    roll,
    scatter_nd,
    searchsorted,
    sequence_mask,
    shape,
    size,
    slice,
    space_to_batch,
    split,
    squeeze,
    stack,
    stop_gradient,
    tensor_scatter_nd_add,
    tensor_scatter_nd_max,
    tensor_scatter_nd_min,
    tensor_scatter_nd_sub,
    tensor_scatter_nd_update,
    tile,
    transpose,
    unique,
    unique_with_counts,
    unstack,
    where,
    zeros,
    zeros_like,
)
from tfio.runtime.core import Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.core.spec import to_axis
from tfio.runtime.linalg import einsum, eye, matmul, norm, tensordot
from tfio.runtime.math import (
    abs,
    acos,
    acosh,
    add,
    add_n,
    argmax,
    argmin,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    cumsum,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    round,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    truediv,
)
from tfio.runtime.ops.common import check, rank_of

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "add_n",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "batch_to_space",
    "bitcast",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "complex",
    "concat",
    "cos",
    "cosh",
    "cumsum",
    "divide",
    "dynamic_partition",
    "dynamic_stitch",
    "einsum",
    "ensure_shape",
    "equal",
    "exp",
    "expand_dims",
    "eye",
    "fill",
    "floor",
    "gather",
    "gather_nd",
    "greater",
    "greater_equal",
    "identity",
    "less",
    "less_equal",
    "linspace",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "maximum",
    "meshgrid",
    "minimum",
    "multiply",
    "negative",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "pow",
    "range",
    "rank",
    "reduce_all",
    "reduce_any",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "repeat",
    "reshape",
    "reverse",
    "reverse_sequence",
    "roll",
    "round",
    "scatter_nd",
    "searchsorted",
    "sequence_mask",
    "shape",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "size",
    "slice",
    "sort",
    "space_to_batch",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stop_gradient",
    "subtract",
    "tan",
    "tanh",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "tensordot",
    "tile",
    "transpose",
    "truediv",
    "unique",
    "unique_with_counts",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """real + i imag."""
    real = convert(real)
    return ops.Complex(real, imag, Tout=dtypes.complex128 if real.dtype.size == 8 else dtypes.complex64, name=name)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Tensor:
    """`t`, kept between two bounds."""
    return maximum(minimum(t, clip_value_max), clip_value_min, name)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """`t`, scaled down if need be so that its length along some axes, or all, is at most `clip_norm`."""
    t = convert(t)
    squares = reduce_sum(t * t, axes, True)
    length = where(squares > 0, sqrt(where(squares > 0, squares, 1)), 0)  # the root's gradient at 0 would be NaN
    return divide(t * clip_norm, maximum(length, clip_norm), name)


def clip_by_global_norm(t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None) -> tuple[list[Any], Tensor]:
    """Tensors scaled down together so that their joint length is at most `clip_norm`, and that length before."""
    if use_norm is None:
        use_norm = sqrt(add_n([reduce_sum(square(t)) for t in t_list if t is not None]))
    scale = minimum(divide(clip_norm, use_norm), 1) + subtract(use_norm, use_norm)  # NaN if the length is infinite
    return [None if t is None else multiply(t, cast(scale, convert(t).dtype)) for t in t_list], use_norm


def _sorted(values: Any, axis: int, direction: str) -> tuple[Tensor, Tensor]:
    check(direction in ("ASCENDING", "DESCENDING"), f"the direction is ASCENDING or DESCENDING, not {direction!r}")
    x = convert(values)
    order = list(builtins.range(rank_of(x)))
    order[to_axis(axis, len(order))], order[-1] = order[-1], order[axis]

    def flipped(keys: Tensor) -> Tensor:
        """An order-reversing map that is its own inverse. Negation would overflow for integers."""
        return keys if direction == "DESCENDING" else ~keys if keys.dtype.is_integer else -keys

    rows = transpose(x, order)
    keys, indices = ops.TopKV2(flipped(rows), shape(rows)[-1])
    return transpose(flipped(keys), order), transpose(indices, order)


def argsort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The indices that sort the values along an axis. Equal values always keep their order."""
    return identity(_sorted(values, axis, direction)[1], name)


def sort(values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """The values, sorted along an axis."""
    return identity(_sorted(values, axis, direction)[0], name)
