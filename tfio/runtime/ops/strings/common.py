"""What string kernels share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tfio.runtime.core import Array, Op
from tfio.runtime.ops.common import check, same_shape
from tfio.runtime.ops.families import over_leading_axes

WHITESPACE = b" \t\n\v\f\r"


def each(function: Callable[[Any], Any], x: Array, dtype: Any = object) -> Array:
    """`function` of each element, which it receives as a Python value."""
    return np.fromiter(map(function, x.ravel().tolist()), dtype, x.size).reshape(x.shape)


def vector(items: Iterable[Any], dtype: Any = object) -> Array:
    return np.fromiter(items, dtype)


def scalar(x: Array, name: str) -> Any:
    check(x.ndim == 0, f"{name} must be a scalar")
    return x.item()


def per_element(op: Op) -> Op:
    """Give the rules of an op that maps each element of its one input to one of its output."""
    over_leading_axes(op).no_grad().shape(same_shape)
    return op


def row_splits(rows: Sequence[Sequence[Any]]) -> Array:
    """Where each row starts when they are laid end to end, and then where the last one ends."""
    return np.cumsum([0, *map(len, rows)], dtype=np.int64)


def sparse_layout(splits: Array) -> tuple[Array, Array]:
    """The indices and the dense shape of the sparse matrix that has these rows, each flush left."""
    lengths = np.diff(splits)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return np.stack([rows, np.arange(len(rows)) - splits[rows]], 1), np.array([len(lengths), lengths.max(initial=0)])


def check_splits(splits: Array, count: int) -> None:
    """Refuse row splits that do not divide `count` values."""
    check(splits.ndim == 1 and splits.size, "row splits must be a vector with at least one element")
    rising = splits[0] == 0 and splits[-1] == count and (splits[:-1] <= splits[1:]).all()
    check(rising, f"row splits must rise from 0 to the number of values, {count}")
