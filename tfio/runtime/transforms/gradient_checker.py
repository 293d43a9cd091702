"""Checking gradients against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfio.runtime.core import Tensor
from tfio.runtime.core.convert import convert
from tfio.runtime.transforms.function import function
from tfio.runtime.transforms.tape import GradientTape


def compute_gradient(
    f: Callable[..., Tensor], x: Sequence[Any], delta: float | None = None, *, traced: bool = False
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The Jacobians of `f` at the arguments `x`, by the tape and by central differences.

    There is one for each argument, shaped `[y.size, x.size]`; a complex element counts as two real ones. With `traced`,
    `f` and its gradient run as graphs.
    """
    xs = [convert(value) for value in x]

    def pull_back(xs: list[Tensor], dy: Tensor) -> list[Tensor]:
        with GradientTape() as tape:
            tape.watch(xs)
            y = f(*xs)
        return tape.gradient(y, xs, dy, unconnected_gradients="zero")

    evaluate, pull_back = (function(f), function(pull_back)) if traced else (f, pull_back)
    y = np.asarray(evaluate(*xs))
    outputs = _real(y).size
    theoretical = [np.empty((outputs, _real(value).size)) for value in xs]
    for row in range(outputs):
        for jacobian, dx in zip(theoretical, pull_back(xs, convert(_unit(y, row))), strict=True):
            jacobian[row] = _real(dx)

    numerical = [np.empty_like(jacobian) for jacobian in theoretical]
    for index, jacobian in enumerate(numerical):
        value = np.asarray(xs[index])
        # The cube root of the precision balances rounding against truncation.
        step = delta or (2.0**-17 if _real(value).itemsize == 8 else 2.0**-8)
        for column in range(jacobian.shape[1]):
            shift = step * _unit(value, column)
            above, below = (np.asarray(value + sign * shift, value.dtype) for sign in (1, -1))
            high, low = (_real(evaluate(*xs[:index], convert(at), *xs[index + 1 :])) for at in (above, below))
            jacobian[:, column] = (high.astype(np.float64) - low) / float(_real(above)[column] - _real(below)[column])
    return theoretical, numerical


def max_error(theoretical: Sequence[np.ndarray], numerical: Sequence[np.ndarray]) -> float:
    """The largest difference between the two results of `compute_gradient`; NaN if either holds one."""
    return float(np.max([np.abs(a - b).max(initial=0) for a, b in zip(theoretical, numerical, strict=True)], initial=0))


def _real(value: Any) -> np.ndarray:
    flat = np.asarray(value).ravel()
    return flat.view(flat.real.dtype)


def _unit(like: np.ndarray, position: int) -> np.ndarray:
    unit = np.zeros(like.shape, like.dtype)
    _real(unit)[position] = 1
    return unit
