"""The arithmetic of grouped convolution in any number of dimensions, and of its two transposes.

Images are in the window's layout. Filters are [*size, channels of a group, outputs of all groups].
"""

import math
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
    groups, (depth, outputs) = count_groups(window.channels, filter.shape), filter.shape[-2:]
    patches = window.patches(xp, x)
    y = xp.empty((window.batch, *window.output, outputs), x.dtype)
    if depth == 1 < groups:  # depthwise: the products are too thin for BLAS
        multiplier, taps = outputs // groups, "ijk"[: len(window.size)]
        for m in range(multiplier):
            y[..., m::multiplier] = xp.einsum(f"...{taps}c,{taps}c->...c", patches, filter[..., 0, m::multiplier])
    else:
        matrices = filter.reshape(-1, groups, outputs // groups).swapaxes(0, 1)
        for block in _blocks(window):
            xp.matmul(_by_group(patches[block], window, groups), matrices, out=_split_channels(y[block], groups))
    return window.from_channels_last(y)


def input_gradient(xp: ArrayModule, window: Window, filter: Array, dy: Array) -> Array:
    """The transpose of `forward` in `x`, which is also called a deconvolution."""
    groups, depth = count_groups(window.channels, filter.shape), filter.shape[-2]
    dy, filter = _output_gradient(window, dy, filter.shape), widen(filter)
    dx = xp.zeros((window.batch, *window.input, window.channels), dy.dtype)
    rows = _split_channels(dy, groups)
    for tap, outputs, inputs in window.taps():
        if depth == 1 and groups == dy.shape[-1]:
            dx[inputs] += dy[outputs] * filter[tap][0]
        else:
            product = rows @ filter[tap].reshape(depth, groups, -1).transpose(1, 2, 0)
            dx[inputs] += product.swapaxes(0, 1).reshape(*dy.shape[:-1], window.channels)[outputs]
    return window.from_channels_last(dx)


def filter_gradient(xp: ArrayModule, window: Window, x: Array, shape: Ints, dy: Array) -> Array:
    """The transpose of `forward` in a filter of this shape."""
    groups = count_groups(window.channels, shape)
    dy = _output_gradient(window, dy, shape)
    patches = window.patches(xp, widen(window.to_channels_last(x)))
    total = xp.zeros((groups, math.prod(shape[:-1]), shape[-1] // groups), dy.dtype)
    for block in _blocks(window):
        total += _by_group(patches[block], window, groups).swapaxes(1, 2) @ _split_channels(dy[block], groups)
    return total.swapaxes(0, 1).reshape(shape)


def _output_gradient(window: Window, dy: Array, filter_shape: Ints) -> Array:
    expected = window.output_shape(filter_shape[-1])
    check(dy.shape == expected, f"out_backprop must have the shape {list(expected)}")
    return widen(window.to_channels_last(dy))


def _blocks(window: Window) -> Iterator[Index]:
    """Cut the output into runs of images, or of one image's rows, whose patches are of a moderate size."""
    row = math.prod((*window.output[1:], *window.size, window.channels))
    height = window.output[0]
    if row and height:
        rows = max(1, _BLOCK // row)
        images = max(1, rows // height)
        for image in range(0, window.batch, images):
            for top in range(0, height, rows):
                yield slice(image, image + images), slice(top, top + rows)


def _by_group(patches: Array, window: Window, groups: int) -> Array:
    """Patches as a matrix for each group, with a row for each output position."""
    split = patches.reshape(*patches.shape[:-1], groups, -1)
    first = split.transpose(-2, *range(split.ndim - 2), -1)
    return first.reshape(groups, -1, math.prod(window.size) * split.shape[-1])


def _split_channels(x: Array, groups: int) -> Array:
    """[..., channels] as [groups, positions, channels of a group]: a view, if `x` is contiguous."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
