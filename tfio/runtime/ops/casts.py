"""Changing a tensor's type."""

from typing import Any

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Array, ArrayModule, Spec, op
from tfio.runtime.ops.families import elementwise

_FIXED_WIDTH = [dtype for dtype in dtypes.ALL if dtype.size]


@elementwise
@op("x: SrcT -> y: DstT", SrcT=_FIXED_WIDTH, DstT=_FIXED_WIDTH, ignored=["Truncate"])
def Cast(xp: ArrayModule, x: Array, *, DstT: DType) -> Array:
    """The input as another type. Floats are rounded towards zero to make integers, and imaginary parts are dropped."""
    return (x.real if x.dtype.kind == "c" and not DstT.is_complex else x).astype(DstT.numpy, copy=False)


@Cast.shape
def _cast_shape(x: Spec, *, DstT: DType) -> Any:
    return (
        Spec.of_elements(DstT, x.partial) if x.partial is not None and DstT in (dtypes.int32, dtypes.int64) else x.shape
    )


Cast.grad(lambda dy, y, x, *, DstT: Cast(dy, DstT=x.dtype))
