"""What the modules of functions share."""

from collections.abc import Callable

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Op, Tensor

Function = Callable[..., Tensor]
Name = str | None  # of the node, when the call is traced


def named(function: Function, name: str, op: Op) -> Function:
    """Give a generated function its public name, and its op's documentation."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = op.doc
    return function


def complex_type(dtype: DType) -> DType:
    """The complex type of the same precision."""
    return dtypes.complex128 if dtype in (dtypes.float64, dtypes.complex128) else dtypes.complex64
