"""The arithmetic of grouped convolution in any number of dimensions, and of its two transposes.

Images are in the window's layout. Filters are [*size, channels of a group, outputs of all groups].
"""

import itertools
import math
import operator
from collections.abc import Iterator

from tfio.runtime.core import Array, ArrayModule, Ints
from tfio.runtime.ops.common import check, widen
from tfio.runtime.ops.nn.windows import Index, Window

_BLOCK = 1 << 21  # elements of patches that are copied at once, for BLAS to multiply


def count_groups(channels: int, filter_shape: Ints) -> int:
    """How many groups a filter of this shape divides the channels into."""
    depth, outputs = filter_shape[-2:]
    check(channels and depth and channels % depth == 0, f"{channels} channels do not suit a filter of depth {depth}")
    groups = channels // depth
    check(outputs and outputs % groups == 0, f"the filter's {outputs} outputs do not divide into {groups} groups")
    return groups


def forward(xp: ArrayModule, window: Window, x: Array, filter: Array) -> Array:
    """The convolution of `x` with `filter`."""
    x, filter = widen(window.to_channels_last(x)), widen(filter)
    groups, outputs = count_groups(window.channels, filter.shape), filter.shape[-1]
    if _is_depthwise(window, filter.shape):
        return window.from_channels_last(_depthwise(xp, window, _repeated(x, outputs), filter[..., 0, :]))
    patches, matrices = window.patches(xp, x), filter.reshape(-1, groups, outputs // groups).swapaxes(0, 1)
    y = xp.empty((window.batch, *window.output, outputs), x.dtype)
    for block in _blocks(window):
        xp.matmul(_by_group(xp, patches[block], window, groups), matrices, out=_split_channels(y[block], groups))
    return window.from_channels_last(y)


def input_gradient(xp: ArrayModule, window: Window, filter: Array, dy: Array) -> Array:
    """The transpose of `forward` in `x`, which is also called a deconvolution."""
    groups, depth = count_groups(window.channels, filter.shape), filter.shape[-2]
    dy, filter = _output_gradient(window, dy, filter.shape), widen(filter)
    one_to_one = depth == 1 and groups == dy.shape[-1]
    if one_to_one and (backwards := _reversed(window)):
        flipped = xp.flip(filter[..., 0, :], tuple(range(len(window.size))))
        return window.from_channels_last(_depthwise(xp, backwards, dy, flipped))
    dx = xp.zeros((window.batch, *window.input, window.channels), dy.dtype)
    rows = _split_channels(dy, groups)
    for tap, outputs, inputs in window.taps():
        if one_to_one:
            dx[inputs] += dy[outputs] * filter[tap][0]
        else:
            product = rows @ filter[tap].reshape(depth, groups, -1).transpose(1, 2, 0)
            dx[inputs] += product.swapaxes(0, 1).reshape(*dy.shape[:-1], window.channels)[outputs]
    return window.from_channels_last(dx)


def filter_gradient(xp: ArrayModule, window: Window, x: Array, shape: Ints, dy: Array) -> Array:
    """The transpose of `forward` in a filter of this shape."""
    groups = count_groups(window.channels, shape)
    x, dy = widen(window.to_channels_last(x)), _output_gradient(window, dy, shape)
    if _is_depthwise(window, shape):
        patches, (places, taps) = window.patches(xp, _repeated(x, shape[-1])), _labels(window)
        by_row = xp.einsum(f"n{places}{taps}c,n{places}c->n{places[0]}{taps}c", patches, dy)  # short sums lose less
        return by_row.sum((0, 1)).reshape(shape)
    patches = window.patches(xp, x)
    total = xp.zeros((groups, math.prod(shape[:-1]), shape[-1] // groups), dy.dtype)
    for block in _blocks(window):
        total += _by_group(xp, patches[block], window, groups).swapaxes(1, 2) @ _split_channels(dy[block], groups)
    return total.swapaxes(0, 1).reshape(shape)


def _is_depthwise(window: Window, filter_shape: Ints) -> bool:
    """Whether each channel is a group, whose products are too thin for BLAS."""
    return filter_shape[-2] == 1 < window.channels


def _labels(window: Window) -> tuple[str, str]:
    """Names in an einsum for the spatial axes of the output, and for those of the filter."""
    return "xyz"[: len(window.size)], "ijk"[: len(window.size)]


def _repeated(x: Array, channels: int) -> Array:
    """`x` with each channel as many times as it has outputs."""
    return x if x.shape[-1] == channels else x.repeat(channels // x.shape[-1], -1)


def _depthwise(xp: ArrayModule, window: Window, x: Array, filter: Array) -> Array:
    """Convolve each channel with its own taps, given as [*size, channels]."""
    patches, (_, taps) = window.patches(xp, xp.ascontiguousarray(x)), _labels(window)
    shape = (len(x), *window.output, x.shape[-1])
    if window.strides[-1] == 1:  # a whole row then reads as the channels of one pixel, which makes the inner loop long
        patches = xp.moveaxis(patches, len(window.size), -2).reshape(*shape[:-2], *window.size, math.prod(shape[-2:]))
        filter = xp.tile(filter, shape[-2])
    return xp.einsum(f"...{taps}c,{taps}c->...c", patches, xp.ascontiguousarray(filter)).reshape(shape)


def _reversed(window: Window) -> Window | None:
    """The window that leads from the output back to the input with the filter flipped, if there is one."""
    reach = [(taps - 1) * dilation for taps, dilation in zip(window.size, window.dilations, strict=True)]
    before, after = (tuple(map(operator.sub, reach, pads)) for pads in (window.before, window.after))
    if max(window.strides) > 1 or min(before + after) < 0 or 0 in window.output:
        return None
    return window._replace(input=window.output, output=window.input, before=before, after=after)


def _output_gradient(window: Window, dy: Array, filter_shape: Ints) -> Array:
    expected = window.output_shape(filter_shape[-1])
    check(dy.shape == expected, f"out_backprop must have the shape {list(expected)}")
    return widen(window.to_channels_last(dy))


def _blocks(window: Window) -> Iterator[Index]:
    """Cut the output into contiguous runs, of images or rows or pixels, whose patches are of a moderate size."""
    sizes, room = (window.batch, *window.output), max(1, _BLOCK // math.prod((*window.size, window.channels)))
    steps = [max(1, room // max(1, math.prod(sizes[axis + 1 :]))) for axis in range(len(sizes))]
    for starts in itertools.product(*map(range, [0] * len(sizes), sizes, steps)):
        yield tuple(slice(start, start + step) for start, step in zip(starts, steps, strict=True))


def _by_group(xp: ArrayModule, patches: Array, window: Window, groups: int) -> Array:
    """Patches as a matrix for each group, with a row for each output position. BLAS cannot take rows that overlap."""
    split = patches.reshape(*patches.shape[:-1], groups, -1)
    first = xp.ascontiguousarray(split.transpose(-2, *range(split.ndim - 2), -1))
    return first.reshape(groups, -1, math.prod(window.size) * split.shape[-1])


def _split_channels(x: Array, groups: int) -> Array:
    """[..., channels] as [groups, positions, channels of a group]: a view, if `x` is contiguous."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
