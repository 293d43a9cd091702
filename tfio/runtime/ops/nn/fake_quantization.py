"""Rounding floats as quantisation would, for training and running models that are to be quantised."""

from typing import Any

import numpy as np

from tfio.runtime.core import Array, ArrayModule, Host, Op, op
from tfio.runtime.core.spec import to_axis
from tfio.runtime.ops.common import FLOATS, check, same_shape, widen
from tfio.runtime.ops.families import elementwise

f32 = np.float32


def _nudged(xp: ArrayModule, low: Array, high: Array, bits: int, narrow: bool) -> tuple[Array, Array, Array, Array]:
    """The range, moved so that zero is one of its levels, then the step between levels and its inverse."""
    check(2 <= bits <= 16, f"num_bits must be from 2 to 16, not {bits}")
    first, last = int(narrow), (1 << bits) - 1
    step = (high - low) / f32(last - first)
    zero = xp.floor(xp.clip(first - low / step, first, last).astype(np.float64) + 0.5).astype(f32)
    return (first - zero) * step, (last - zero) * step, step, f32(last - first) / (high - low)


def _fake_quantize(xp: ArrayModule, x: Array, low: Array, high: Array, *levels: Any, divide: bool = False) -> Array:
    """TensorFlow's kernels differ in whether they `divide` by the step, which decides ties between levels."""
    start, end, step, inverse = _nudged(xp, low, high, *levels)
    shifted = xp.minimum(xp.maximum(x, start), end) - start
    rounded = xp.floor((shifted / step if divide else shifted * inverse) - xp.floor(0.5 - start * inverse) + 0.5) * step
    return xp.where((low == 0) & (high == 0), f32(0), rounded)


def _fixed_range(xp: ArrayModule, low: float, high: float) -> tuple[Array, Array]:
    check(low < high, f"min must be below max, but they are {low} and {high}")
    return xp.full((), low, f32), xp.full((), high, f32)


@elementwise
@op("inputs: float32 -> outputs: float32")
def FakeQuantWithMinMaxArgs(
    xp: ArrayModule, x: Array, *, min: float = -6.0, max: float = 6.0, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    """Clip to a range, and round to the nearest of its 2 ** num_bits levels."""
    return _fake_quantize(xp, x, *_fixed_range(xp, min, max), num_bits, narrow_range)


@elementwise
@op("gradients: float32, inputs: float32 -> backprops: float32")
def FakeQuantWithMinMaxArgsGradient(
    xp: ArrayModule,
    dy: Array,
    x: Array,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    """The gradient of FakeQuantWithMinMaxArgs, as if it only clipped."""
    start, end, _, _ = _nudged(xp, *_fixed_range(xp, min, max), num_bits, narrow_range)
    return dy * ((x >= start) & (x <= end))


FakeQuantWithMinMaxArgs.grad(lambda dy, y, x, **attrs: FakeQuantWithMinMaxArgsGradient(dy, x, **attrs))
FakeQuantWithMinMaxArgsGradient.grad(lambda ddx, dx, dy, x, **attrs: FakeQuantWithMinMaxArgsGradient(ddx, x, **attrs))


def _with_range_inputs(name: str, doc: str, per_channel: bool) -> None:
    def check_range(x: Array, low: Array, high: Array) -> None:
        shape = x.shape[-1:] if per_channel else ()
        check(low.shape == high.shape == shape, f"min and max must have the shape {list(shape)}")

    def forward(
        xp: ArrayModule, x: Array, low: Array, high: Array, *, num_bits: int = 8, narrow_range: bool = False
    ) -> Array:
        check_range(x, low, high)
        return _fake_quantize(xp, x, low, high, num_bits, narrow_range, divide=not per_channel)

    def backward(
        xp: ArrayModule, dy: Array, x: Array, low: Array, high: Array, *, num_bits: int = 8, narrow_range: bool = False
    ) -> tuple[Array, ...]:
        check_range(x, low, high)
        check(dy.shape == x.shape, "the gradient must have the shape of the input")
        start, end, _, _ = _nudged(xp, low, high, num_bits, narrow_range)  # NaN for [0, 0], which then clips nothing
        below, above, axes = x < start, x > end, tuple(range(x.ndim - low.ndim))
        return dy * ~(below | above), (dy * below).sum(axes), (dy * above).sum(axes)

    inputs = "inputs: float32, min: float32, max: float32"
    outputs = "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"
    fake = Op(name, f"{inputs} -> outputs: float32", forward, doc=doc)
    gradient = Op(f"{name}Gradient", f"gradients: float32, {inputs} -> {outputs}", backward, doc=f"{name}'s gradients.")
    fake.shape(same_shape)
    fake.grad(lambda dy, y, *inputs, **attrs: tuple(gradient(dy, *inputs, **attrs)))
    gradient.shape(_gradient_shapes)


def _gradient_shapes(dy: Any, *inputs: Any, **attrs: Any) -> Any:
    return tuple(x.shape for x in inputs)


_with_range_inputs("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxArgs with the range as inputs.", False)
_with_range_inputs("FakeQuantWithMinMaxVarsPerChannel", "FakeQuantWithMinMaxVars with a range for each channel.", True)


def along_axis(x: Array, values: Array, axis: int) -> Array:
    """One value, if `axis` is -1, or one for each slice along it, shaped to broadcast with `x`."""
    count = 1 if axis == -1 else x.shape[to_axis(axis, x.ndim)]
    check(axis >= -1 and values.size == count, f"the range along axis {axis} needs {count} values at each end")
    return values.reshape(() if axis == -1 else (count, *[1] * (x.ndim - 1 - axis)))


def symmetric_scale(xp: ArrayModule, low: Array, high: Array, first: int, last: int) -> tuple[Array, Array]:
    """The largest factor that keeps [low, high] within the levels [first, last], and its inverse."""
    limit = np.finfo(low.dtype).max
    by_low, by_high = xp.where(first * low > 0, first / low, limit), xp.where(high > 0, last / high, limit)
    return xp.minimum(by_low, by_high), xp.where(by_low < by_high, low / first, high / last)


def _round_trip(
    xp: ArrayModule, x: Array, given: Any, signed: bool, bits: int, narrow: bool, axis: int, mode: str = "HALF_TO_EVEN"
) -> Array:
    """Round to levels that are symmetric about zero, over the range `given` or else that of `x`."""
    check(0 < bits < 63 - signed, f"num_bits cannot be {bits}")
    check(mode in ("HALF_TO_EVEN", "HALF_UP"), f"there is no round mode {mode!r}")
    x = widen(x)
    if given:
        low, high = (along_axis(x, xp.asarray(end, x.dtype), axis) for end in given)
        check((low <= high).all(), "input_min cannot exceed input_max")
    elif not x.size:
        return x
    else:
        others = tuple(other for other in range(x.ndim) if other != axis)
        low, high = (along_axis(x, end, axis) for end in (x.min(others), x.max(others)))
    last = (1 << (bits - signed)) - 1
    first = narrow - last - 1 if signed else 0
    scale, inverse = symmetric_scale(xp, low, high, first, last)
    scaled = (xp.minimum(xp.maximum(x, first * inverse), last * inverse) if given else x) * scale
    return (xp.floor(scaled + 0.5) if mode == "HALF_UP" else xp.rint(scaled)) * inverse


@op("input: T -> output: T", T=FLOATS)
def QuantizeAndDequantize(
    xp: ArrayModule,
    x: Array,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0.0,
    input_max: float = 0.0,
) -> Array:
    """Round to 2 ** num_bits levels that are symmetric about zero, over a given range or else the input's own."""
    return _round_trip(xp, x, (input_min, input_max) * range_given, signed_input, num_bits, False, -1)


def _with_range(
    xp: ArrayModule,
    x: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    """QuantizeAndDequantize with the range as inputs. From V4 on, no gradient passes outside that range."""
    return _round_trip(xp, x, (low, high) * range_given, signed_input, num_bits, narrow_range, axis, round_mode)


_RANGED = "input: T, input_min: T, input_max: T"
QuantizeAndDequantizeV2 = Op("QuantizeAndDequantizeV2", f"{_RANGED} -> output: T", _with_range, T=FLOATS)
QuantizeAndDequantizeV4 = Op("QuantizeAndDequantizeV4", f"{_RANGED} -> output: T", _with_range, T=FLOATS)


@op(f"{_RANGED}, num_bits: int32 -> output: T", T=FLOATS)
def QuantizeAndDequantizeV3(
    xp: ArrayModule,
    x: Array,
    low: Array,
    high: Array,
    num_bits: Host,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    """QuantizeAndDequantizeV2 with the number of bits as an input."""
    return _round_trip(xp, x, (low, high) * range_given, signed_input, num_bits.item(), narrow_range, axis)


for _op in (QuantizeAndDequantize, QuantizeAndDequantizeV2, QuantizeAndDequantizeV3):
    _op.shape(same_shape)
    _op.grad(lambda dy, *others, **attrs: dy)


@op(f"gradients: T, {_RANGED} -> input_backprop: T, input_min_backprop: T, input_max_backprop: T", T=FLOATS)
def QuantizeAndDequantizeV4Grad(
    xp: ArrayModule, dy: Array, x: Array, low: Array, high: Array, *, axis: int = -1
) -> Any:
    """The gradient of QuantizeAndDequantizeV4 in its input, and zeros for its range."""
    inside = (x >= along_axis(x, low, axis)) & (x <= along_axis(x, high, axis))
    return dy * inside, xp.zeros_like(low), xp.zeros_like(high)


QuantizeAndDequantizeV4.shape(same_shape)
QuantizeAndDequantizeV4Grad.shape(_gradient_shapes)
QuantizeAndDequantizeV4.grad(lambda dy, y, *xs, axis, **attrs: tuple(QuantizeAndDequantizeV4Grad(dy, *xs, axis=axis)))
QuantizeAndDequantizeV4Grad.grad(
    lambda ddxs, dxs, dy, *xs, axis: QuantizeAndDequantizeV4Grad(ddxs[0], *xs, axis=axis)[0]
)
