"""Where a tensor's floats will lie when a program runs. Rearranging it moves nothing until a kernel must."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

FLOAT_BYTES = 4


@dataclasses.dataclass(eq=False)
class Buffer:
    """Room for floats. One with a `value` is a constant. One with `rows` is, on each trip of a loop, the next row."""

    size: int
    value: np.ndarray | None = None
    rows: View | None = None

    @property
    def home(self) -> Buffer:
        """The buffer that has the memory."""
        return self if self.rows is None else self.rows.buffer


@dataclasses.dataclass(frozen=True)
class View:
    """An array within a buffer, which it cannot reach out of. Strides and the offset count floats."""

    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    def __post_init__(self) -> None:
        spans = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (self.offset + sum(end(span, 0) for span in spans) for end in (min, max))
        if low < 0 or high >= self.buffer.size or min(self.shape, default=1) < 1:
            raise IndexError(f"a view of shape {self.shape} does not fit its buffer")

    @classmethod
    def new(cls, shape: Sequence[int]) -> View:
        return cls(Buffer(math.prod(shape)), tuple(shape), _dense_strides(shape))

    @classmethod
    def of(cls, value: Any) -> View:
        value = np.require(value, np.float32, ["C", "A"])
        return cls(Buffer(value.size, value), value.shape, _dense_strides(value.shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether its floats follow one another, in order."""
        return [strides for _, strides in merged_axes([self])] in ([], [(1,)])

    @property
    def is_whole(self) -> bool:
        """Whether it is all of a buffer that kernels fill and that could lie anywhere."""
        return self.is_dense and self.size == self.buffer.size and self.buffer.value is None and not self.buffer.rows

    def strided(self, shape: Sequence[int], strides: Sequence[int]) -> View:
        return View(self.buffer, tuple(shape), tuple(strides), self.offset)

    def part(self, axis: int, start: int, stop: int, step: int = 1) -> View:
        """The indices in `range(start, stop, step)` along one axis."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(range(start, stop, step)), strides[axis] * step
        return View(self.buffer, tuple(shape), tuple(strides), self.offset + start * self.strides[axis])

    def transposed(self, order: Sequence[int]) -> View:
        return self.strided([self.shape[axis] for axis in order], [self.strides[axis] for axis in order])

    def broadcast(self, shape: Sequence[int]) -> View:
        own = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        if np.broadcast_shapes(self.shape, tuple(shape)) != tuple(shape):
            raise ValueError(f"{self.shape} does not broadcast to {shape}")
        return self.strided(shape, [0] * (len(shape) - len(own)) + own)

    def reshaped(self, shape: Sequence[int]) -> View | None:
        """None if that would take a copy."""
        if self.is_dense and math.prod(shape) == self.size:
            return self.strided(shape, _dense_strides(shape))
        try:
            return self.rearranged(lambda array: [array.reshape(shape, copy=False)])[0]
        except ValueError:
            return None

    def rearranged(self, function: Callable[[np.ndarray], Sequence[np.ndarray]]) -> list[View]:
        """The views that a function of NumPy arrays takes of this one. A ValueError if it copies."""
        whole = self.as_array()
        views = []
        for array in function(whole):
            if not np.may_share_memory(array, whole):
                raise ValueError("not a view")
            offset = self.offset + (array.ctypes.data - whole.ctypes.data) // FLOAT_BYTES
            views.append(View(self.buffer, array.shape, tuple(step // FLOAT_BYTES for step in array.strides), offset))
        return views

    def as_array(self) -> np.ndarray:
        """A constant's value. For any other view, an array that is laid out alike in memory that is never touched."""
        memory = np.empty(self.buffer.size, np.float32) if self.buffer.value is None else self.buffer.value
        strides = [stride * FLOAT_BYTES for stride in self.strides]
        return np.ndarray(self.shape, np.float32, memory.data, self.offset * FLOAT_BYTES, strides)

    def offsets(self, axes: slice) -> np.ndarray:
        """How far from the start each combination of indices along some axes leads, in order."""
        table = np.zeros((), np.int64)
        for size, stride in zip(self.shape[axes], self.strides[axes], strict=True):
            table = np.add.outer(table, np.arange(size, dtype=np.int64) * stride)
        return table.reshape(-1)


def _dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merged_axes(views: Sequence[View]) -> list[tuple[int, tuple[int, ...]]]:
    """The fewest axes that walk views of one shape together: the size of each, and its stride in each view."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for size, *strides in zip(views[0].shape, *[view.strides for view in views], strict=True):
        if size > 1:
            continues = axes and axes[-1][1] == tuple(size * stride for stride in strides)
            axes.append((size * axes.pop()[0] if continues else size, tuple(strides)))
    return axes
