"""Fourier transforms, windows and frames, as in `tf.signal`."""

import math
from collections.abc import Callable
from typing import Any

from tfio import dtypes
from tfio.runtime import arrays
from tfio.runtime.core import Op, Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.core.operators import real_type
from tfio.runtime.core.spec import to_axis
from tfio.runtime.ops.common import dims_of, rank_of

__all__ = [
    "fft",
    "fft2d",
    "fft3d",
    "frame",
    "hamming_window",
    "hann_window",
    "ifft",
    "ifft2d",
    "ifft3d",
    "irfft",
    "irfft2d",
    "irfft3d",
    "rfft",
    "rfft2d",
    "rfft3d",
    "stft",
]

Function = Callable[..., Tensor]


def _named(function: Function, op: Op) -> Function:
    function.__name__ = function.__qualname__ = op.name.lower()
    function.__doc__ = op.doc
    return function


def _complex_transform(op: Op) -> Function:
    return _named(lambda input, name=None: op(input, name=name), op)


def _at_least(x: Tensor, sizes: Tensor, rank: int) -> Tensor:
    """`x` with zeros after those of its last axes that are shorter than `sizes`."""
    shape = ops.Shape(x)
    missing = ops.Maximum(arrays.concat([shape[:-rank], sizes], 0) - shape, 0)
    return ops.Pad(x, arrays.stack([ops.ZerosLike(missing), missing], 1))


def _real_transform(op: Op, rank: int) -> Function:
    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        x = convert(input_tensor)
        lengths = ops.Shape(x)[-rank:] if fft_length is None else convert(fft_length, dtypes.int32)
        result = dtypes.complex128 if x.dtype is dtypes.float64 else dtypes.complex64
        return op(_at_least(x, lengths, rank), lengths, Tcomplex=result, name=name)

    return _named(function, op)


def _inverse_real_transform(op: Op, rank: int) -> Function:
    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        x = convert(input_tensor)
        sizes = ops.Shape(x)[-rank:]
        even = arrays.concat([sizes[:-1], ops.Maximum(2 * sizes[-1:] - 2, 0)], 0)
        lengths = even if fft_length is None else convert(fft_length, dtypes.int32)
        needed = arrays.concat([lengths[:-1], lengths[-1:] // 2 + 1], 0)
        return op(_at_least(x, needed, rank), lengths, Treal=real_type(x.dtype), name=name)

    return _named(function, op)


fft = _complex_transform(ops.FFT)
fft2d = _complex_transform(ops.FFT2D)
fft3d = _complex_transform(ops.FFT3D)
ifft = _complex_transform(ops.IFFT)
ifft2d = _complex_transform(ops.IFFT2D)
ifft3d = _complex_transform(ops.IFFT3D)
rfft = _real_transform(ops.RFFT, 1)
rfft2d = _real_transform(ops.RFFT2D, 2)
rfft3d = _real_transform(ops.RFFT3D, 3)
irfft = _inverse_real_transform(ops.IRFFT, 1)
irfft2d = _inverse_real_transform(ops.IRFFT2D, 2)
irfft3d = _inverse_real_transform(ops.IRFFT3D, 3)


def _raised_cosine(length: Any, periodic: bool, dtype: Any, level: float, name: str | None) -> Tensor:
    length = convert(length, dtypes.int32)
    period = length - 1 + int(periodic) * (1 - length % 2)  # as in TensorFlow, an odd window is always symmetric
    angles = 2 * math.pi * arrays.cast(arrays.range(length), dtype) / arrays.cast(period, dtype)
    return ops.SelectV2(length == 1, 1, level - (1 - level) * ops.Cos(angles), name=name)


def hann_window(
    window_length: Any, periodic: bool = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that starts at 0."""
    return _raised_cosine(window_length, periodic, dtype, 0.5, name)


def hamming_window(
    window_length: Any, periodic: bool = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that starts at 0.08."""
    return _raised_cosine(window_length, periodic, dtype, 0.54, name)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The signal with one axis replaced by two: frames that start `frame_step` apart, and their samples."""
    signal = convert(signal)
    axis = to_axis(axis, rank_of(signal))
    length = dims_of(signal)[axis]
    if pad_end:
        widths = [[0, frame_length if each == axis else 0] for each in range(rank_of(signal))]
        signal = arrays.pad(signal, widths, constant_values=pad_value)
    starts = arrays.range(0, length if pad_end else ops.Maximum(length - frame_length + 1, 0), frame_step)
    return arrays.gather(signal, starts[:, None] + arrays.range(frame_length), axis=axis, name=name)


def stft(
    signals: Any,
    frame_length: int,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Function | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The spectrum of each windowed frame. By default `fft_length` is the least power of two that holds a frame."""
    frames = frame(signals, frame_length, frame_step, pad_end)
    if window_fn is not None:
        frames *= window_fn(frame_length, dtype=frames.dtype)
    return rfft(frames, [1 << (int(frame_length) - 1).bit_length() if fft_length is None else fft_length], name)
