"""Convolutions on a GPU. Those that cuDNN has no algorithm for give NotImplemented."""

import functools
import math
from collections.abc import Callable
from typing import Any

from tfio.runtime.core import Array, Ints
from tfio.runtime.devices.cuda import chains, cublas, cudnn
from tfio.runtime.devices.cuda.compiled import MAX_ELEMENTS
from tfio.runtime.devices.cuda.native import LibraryError
from tfio.runtime.ops.nn.correlate import count_groups
from tfio.runtime.ops.nn.windows import Window


def _or_not_implemented(function: Callable[..., Array]) -> Callable[..., Array]:
    @functools.wraps(function)
    def attempt(*args: Any, **options: Any) -> Array:
        try:
            return function(*args, **options)
        except LibraryError:
            return NotImplemented

    return attempt


@_or_not_implemented
def forward(window: Window, x: Array, filter: Array) -> Array:
    x = window.to_channels_last(x)
    if not is_product(window, filter.shape):
        return window.from_channels_last(by_cudnn(window, x, filter))
    pixels = x[:, *[slice(None, None, stride) for stride in window.strides]]
    return window.from_channels_last(cublas.matmul(pixels, filter.reshape(filter.shape[-2:])))


def by_cudnn(window: Window, x: Array, filter: Array, *epilogue: Any) -> Array:
    """`cudnn.forward` of channels-last images, with any padding."""
    return cudnn.forward(_geometry(window, filter.shape), _padded(x, window), filter, *epilogue)


@_or_not_implemented
def input_gradient(window: Window, filter: Array, dy: Array) -> Array:
    dx = cudnn.input_gradient(_geometry(window, filter.shape), filter, window.to_channels_last(dy))
    return window.from_channels_last(dx[_inside(window)])


@_or_not_implemented
def filter_gradient(window: Window, x: Array, shape: Ints, dy: Array) -> Array:
    geometry = _geometry(window, shape)
    return cudnn.filter_gradient(geometry, _padded(window.to_channels_last(x), window), window.to_channels_last(dy))


def is_product(window: Window, filter_shape: Ints) -> bool:
    """Whether each output pixel is one input pixel times a matrix."""
    return filter_shape[-2] == window.channels and set(window.size) == {1} and not any(window.before + window.after)


@functools.lru_cache(maxsize=4096)
def _geometry(window: Window, filter_shape: Ints) -> cudnn.Geometry:
    count_groups(window.channels, filter_shape)
    output = (window.batch, *window.output, filter_shape[-1])
    if not all(
        0 < math.prod(shape) <= MAX_ELEMENTS for shape in (output, (window.batch, *window.input, window.channels))
    ):
        raise LibraryError("cuDNN takes neither empty tensors nor huge ones")
    padding = tuple(map(min, window.before, window.after))
    return cudnn.Geometry(_padded_shape(window), filter_shape, output, window.strides, window.dilations, padding)


def _padded_shape(window: Window) -> Ints:
    """cuDNN pads both sides alike, so what one side has in excess is added to the input beforehand."""
    sides = zip(window.input, window.before, window.after, strict=True)
    return (window.batch, *[size + abs(before - after) for size, before, after in sides], window.channels)


def _inside(window: Window) -> tuple[slice, ...]:
    """Where the input lies in its padded form."""
    starts = [max(before - after, 0) for before, after in zip(window.before, window.after, strict=True)]
    return slice(None), *[slice(start, start + size) for start, size in zip(starts, window.input, strict=True)]


def _padded(x: Array, window: Window) -> Array:
    if window.before == window.after:
        return x
    sides = zip(window.before, window.after, strict=True)
    return chains.padded(x, [(0, 0), *[(max(a - b, 0), max(b - a, 0)) for a, b in sides], (0, 0)])
