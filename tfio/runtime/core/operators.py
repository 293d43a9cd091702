"""Python's operators and indexing, for tensors and variables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError
from tfio.runtime.core.registry import ops
from tfio.runtime.core.spec import Shape

if TYPE_CHECKING:
    from tfio.runtime.core.tensor import Tensor

Binary = Callable[[Any, Any], "Tensor"]


def _pair(function: Binary) -> tuple[Binary, Binary]:
    """An operator and its reflection."""
    return function, lambda self, other: function(other, self)


def _dtype_of(x: Any, y: Any) -> DType:
    return (x if isinstance(x, Operand) else y).dtype


def _divide(x: Any, y: Any) -> Tensor:
    dtype = _dtype_of(x, y)
    if dtype.is_integer:  # as in Python 3, dividing integers gives floats
        wide = dtypes.float32 if dtype.size <= 2 else dtypes.float64
        x, y = (ops.Cast(value, DstT=wide) if isinstance(value, Operand) else value for value in (x, y))
    return ops.RealDiv(x, y)


def _matmul(x: Any, y: Any) -> Tensor:
    return ops.MatMul(x, y) if np.ndim(x) == np.ndim(y) == 2 else ops.BatchMatMulV2(x, y)


def _logical_or_bitwise(logical: str, bitwise: str) -> Binary:
    return lambda x, y: getattr(ops, logical if _dtype_of(x, y).is_bool else bitwise)(x, y)


class Operand:
    """A tensor or a variable."""

    dtype: DType
    shape: Shape

    __array_priority__ = 100  # so that `array + tensor` is a tensor
    __hash__ = object.__hash__  # by identity, although == compares elements

    def _as_tensor(self) -> Tensor:
        raise NotImplementedError

    @property
    def ndim(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    __add__, __radd__ = _pair(lambda x, y: ops.Add(x, y) if _dtype_of(x, y) is dtypes.string else ops.AddV2(x, y))
    __sub__, __rsub__ = _pair(lambda x, y: ops.Sub(x, y))
    __mul__, __rmul__ = _pair(lambda x, y: ops.Mul(x, y))
    __truediv__, __rtruediv__ = _pair(_divide)
    __floordiv__, __rfloordiv__ = _pair(lambda x, y: ops.FloorDiv(x, y))
    __mod__, __rmod__ = _pair(lambda x, y: ops.FloorMod(x, y))
    __pow__, __rpow__ = _pair(lambda x, y: ops.Pow(x, y))
    __matmul__, __rmatmul__ = _pair(_matmul)
    __and__, __rand__ = _pair(_logical_or_bitwise("LogicalAnd", "BitwiseAnd"))
    __or__, __ror__ = _pair(_logical_or_bitwise("LogicalOr", "BitwiseOr"))
    __xor__, __rxor__ = _pair(_logical_or_bitwise("NotEqual", "BitwiseXor"))
    __lt__, __gt__ = _pair(lambda x, y: ops.Less(x, y))
    __le__, __ge__ = _pair(lambda x, y: ops.LessEqual(x, y))

    def __eq__(self, other: Any) -> Any:
        return False if other is None else ops.Equal(self, other)

    def __ne__(self, other: Any) -> Any:
        return True if other is None else ops.NotEqual(self, other)

    def __pos__(self) -> Tensor:
        return self._as_tensor()

    def __neg__(self) -> Tensor:
        return ops.Neg(self)

    def __abs__(self) -> Tensor:
        return ops.ComplexAbs(self, Tout=real_type(self.dtype)) if self.dtype.is_complex else ops.Abs(self)

    def __invert__(self) -> Tensor:
        return ops.LogicalNot(self) if self.dtype.is_bool else ops.Invert(self)

    def __getitem__(self, index: Any) -> Tensor:
        if _is_mask(index):
            return ops.GatherNd(self, ops.Where(index))
        *bounds, masks = slice_arguments(index)
        return ops.StridedSlice(self, *bounds, **masks)

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"{self!r} has no known length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(ops.Unpack(self, num=len(self)))

    def numpy(self) -> Any:
        """A copy of the value: an array, or a NumPy scalar (`bytes` for a string) when the rank is 0."""
        return self._as_tensor()._read().copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        view = self._as_tensor()._read().view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self._as_tensor()._read())

    def __int__(self) -> int:
        return int(self._as_tensor()._read())

    def __float__(self) -> float:
        return float(self._as_tensor()._read())

    def __complex__(self) -> complex:
        return complex(self._as_tensor()._read())

    def __index__(self) -> int:
        return operator.index(self._as_tensor()._read()[()])

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if spec else str(self)


def real_type(dtype: DType) -> DType:
    """The type of a complex type's parts; any other type as it is."""
    return {dtypes.complex64: dtypes.float32, dtypes.complex128: dtypes.float64}.get(dtype, dtype)


def _is_mask(index: Any) -> bool:
    return isinstance(index, Operand | np.ndarray) and dtypes.as_dtype(index.dtype).is_bool


def slice_arguments(index: Any) -> tuple[Any, Any, Any, dict[str, int]]:
    """A Python index as the begin, end, strides and masks of `StridedSlice`."""
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    rows = []
    for position, item in enumerate(index if isinstance(index, tuple) else (index,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            rows.append([_bound(item.start, 0), _bound(item.stop, 0), _bound(item.step, 1)])
        elif item is None or item is Ellipsis:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= bit
            begin = _bound(item, 0)
            rows.append([begin, begin + 1, 1])
    begin, end, strides = ([row[part] for row in rows] for part in range(3))
    if not any(isinstance(bound, Operand) for row in rows for bound in row):
        return np.array(begin, np.int64), np.array(end, np.int64), np.array(strides, np.int64), masks
    return begin, end, strides, masks


def _bound(value: Any, default: int) -> Any:
    if value is None:
        return default
    if isinstance(value, Operand) and value.dtype.is_integer and value.shape in ((), None):
        return value if value.dtype is dtypes.int64 else ops.Cast(value, DstT=dtypes.int64)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    raise InvalidArgumentError(
        f"an index is made of integers, slices, `...` and None, or is one boolean mask; got {value!r}. "
        "Use gather to pick elements by position."
    )
