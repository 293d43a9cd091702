"""Converting between floats and quantised integers.

The mode says how a range maps to the integers. MIN_COMBINED spreads it over all of them; MIN_FIRST does too, but
moves it so that zero is exact; SCALED only multiplies, and leaves some integers unused.
"""

from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Array, ArrayModule, op
from tfio.runtime.ops.common import check, same_shape
from tfio.runtime.ops.nn.fake_quantization import along_axis, symmetric_scale

_QUANTIZED = (dtypes.quint8, dtypes.qint8, dtypes.quint16, dtypes.qint16, dtypes.qint32)


def round_half_away(xp: ArrayModule, x: Array) -> Array:
    """The nearest whole number, with halves away from zero."""
    wide = x.astype(np.float64)
    return xp.trunc(wide + xp.copysign(0.5, wide)).astype(x.dtype)


def _levels(dtype: np.dtype, mode: str, narrow_range: bool) -> tuple[int, int]:
    check(mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"), f"there is no mode {mode!r}")
    return np.iinfo(dtype).min + (narrow_range and mode == "SCALED"), np.iinfo(dtype).max


@op(
    "input: T, min_range: float32, max_range: float32 -> output: dtype",
    T=_QUANTIZED,
    dtype=[dtypes.float32, dtypes.bfloat16],
)
def Dequantize(
    xp: ArrayModule,
    input: Array,
    min_range: Array,
    max_range: Array,
    *,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DType = dtypes.float32,
) -> Array:
    """The floats that quantised integers stand for."""
    first, last = _levels(input.dtype, mode, narrow_range)
    x, low, high = input.astype(np.float32), along_axis(input, min_range, axis), along_axis(input, max_range, axis)
    if mode == "SCALED":
        return x * (xp.maximum(low / first, high / last) if first < 0 else high / last)
    step = (high - low) / (last - first)
    if mode == "MIN_FIRST":
        low = xp.where(step == 0, low, round_half_away(xp, low / step) * step)
        return x * step + (low - first * step)
    return (x - first) * step + low


Dequantize.no_grad().shape(same_shape)


@op(
    "input: float32, min_range: float32, max_range: float32 -> output: T, output_min: float32, output_max: float32",
    T=_QUANTIZED,
)
def QuantizeV2(
    xp: ArrayModule,
    input: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> Any:
    """Floats as quantised integers, and the range that those cover: it is widened to hold zero."""
    first, last = _levels(T.numpy, mode, narrow_range)
    to_even = round_mode == "HALF_TO_EVEN" and mode == "SCALED"
    check(to_even or round_mode == "HALF_AWAY_FROM_ZERO", f"the mode {mode} cannot round {round_mode}")
    low, high = along_axis(input, min_range, axis), along_axis(input, max_range, axis)
    check((low <= high).all(), "min_range cannot exceed max_range")
    least = xp.maximum(xp.maximum(abs(low), abs(high)), 1) * ensure_minimum_range
    low = xp.minimum(low, 0)
    high = xp.maximum(xp.maximum(high, low + least), 0)
    scale = (last - first) / (high - low)
    if mode == "SCALED":
        scale, _ = symmetric_scale(xp, low, high, first, last)
        low, high = first / scale, last / scale
        levels = xp.rint(input * scale) if to_even else round_half_away(xp, input * scale)
    elif mode == "MIN_FIRST":
        levels = round_half_away(xp, input * scale) - (round_half_away(xp, low * scale) - first)
    else:
        levels = round_half_away(xp, (input - low) * scale + first)
    shape = () if axis == -1 else (-1,)
    return levels.astype(np.float64).clip(first, last), low.reshape(shape), high.reshape(shape)


QuantizeV2.no_grad().shape(lambda x, low, high, *, axis, **attrs: (x.shape, *[() if axis == -1 else low.shape] * 2))
