"""Type sets and small helpers that the rules of many families use."""

from typing import Any

import numpy as np

from tfio import dtypes
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import Array, Shape, Spec, Tensor, ops

INDICES = (dtypes.int32, dtypes.int64)
SIGNED = (*INDICES, dtypes.int16, dtypes.int8)
INTEGERS = (*SIGNED, dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64)
FLOATS = (dtypes.float32, dtypes.float64, dtypes.float16, dtypes.bfloat16)
COMPLEX = (dtypes.complex64, dtypes.complex128)
INEXACT = FLOATS + COMPLEX
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX

_LONG_SUM = 1 << 13


def check(condition: Any, message: str) -> None:
    """Refuse inputs that TensorFlow refuses. The op's name and its inputs' shapes are added to `message`."""
    if not condition:
        raise InvalidArgumentError(message)


def scalar(x: Array, name: str) -> Any:
    """The Python value of an input that must be a scalar."""
    check(x.ndim == 0, f"{name} must be a scalar")
    return x.item()


def widen(x: Array) -> Array:
    """16-bit floats as float32, for kernels: NumPy is slow and inaccurate in them. Results are narrowed afterwards."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def sum_over(x: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
    """The sum, in at least 32 bits.

    NumPy adds pairwise only along the innermost axis. Along others it keeps running totals, which in float32 lose
    several digits over an image. So a large sum takes one axis at a time, and a long axis takes doubles.
    """
    x = widen(x)
    if x.size <= _LONG_SUM or not isinstance(x, np.ndarray) or x.dtype != np.float32:
        return x.sum(axes, keepdims=keepdims)
    for axis in sorted(axes):
        would_drift = x.shape[axis] > _LONG_SUM and x.strides[axis] != x.itemsize
        x = x.sum(axis, np.float64 if would_drift else None, keepdims=True)
    return x if keepdims else x.squeeze(axes)


def same_shape(x: Spec, *others: Any, **attrs: Any) -> Shape:
    """The shape rule of an op whose output is shaped like its first input."""
    return x.shape


def scalar_shape(*inputs: Any, **attrs: Any) -> Shape:
    """The shape rule of an op whose output is a scalar."""
    return ()


def unknown_dims(rank: int | None) -> Shape:
    return None if rank is None else (None,) * rank


def shape_of(x: Tensor) -> Any:
    """The shape of `x` as an op's input: a constant if it is known."""
    return ops.Shape(x) if x.shape is None or None in x.shape else np.array(x.shape, np.int32)


def rank_of(x: Tensor) -> int:
    """The rank of `x`, for rules that cannot do without it."""
    if x.shape is None:
        raise InvalidArgumentError(f"the rank of {x!r} must be known; declare it with ensure_shape")
    return len(x.shape)


def dims_of(x: Tensor) -> list[Any]:
    """Each size of `x`: an int if it is known, otherwise a scalar tensor. Ops accept such lists as shapes."""
    rank_of(x)
    assert x.shape is not None
    dynamic = ops.Shape(x) if None in x.shape else x.shape
    return [dynamic[axis] if size is None else size for axis, size in enumerate(x.shape)]


def static_ints(x: Tensor) -> list[int] | None:
    """The elements of `x` in a flat list, if they are known now."""
    return x.spec.ints


def conjugate(x: Tensor) -> Tensor:
    return ops.Conj(x) if x.dtype.is_complex else x


def after_batch_axis(axis: Any) -> Any:
    """An example's axis, or a tensor of axes, as it is counted in a stack of examples."""
    if isinstance(axis, Tensor):
        return axis + ops.Cast(axis >= 0, DstT=axis.dtype)
    return axis + (axis >= 0)
