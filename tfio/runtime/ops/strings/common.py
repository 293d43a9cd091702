"""What string kernels share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfio.runtime.core import Array, Op
from tfio.runtime.ops.common import same_shape
from tfio.runtime.ops.families import over_leading_axes


def each(function: Callable[[Any], Any], x: Array, dtype: Any = object) -> Array:
    """`function` of each element, which it receives as a Python value."""
    return np.fromiter(map(function, x.ravel().tolist()), dtype, x.size).reshape(x.shape)


def vector(items: Iterable[Any], dtype: Any = object) -> Array:
    return np.fromiter(items, dtype)


def per_element(op: Op) -> Op:
    """Give the rules of an op that maps each element of its one input to one of its output."""
    over_leading_axes(op).no_grad().shape(same_shape)
    return op
