"""Resizing images, by tables of the rows and the columns to read."""

from __future__ import annotations

import math

import numpy as np

from tfio.runtime.devices.cpu.kernels.elementwise import dense
from tfio.runtime.devices.cpu.language import Pointer, Value, loop, vectors
from tfio.runtime.devices.cpu.program import Builder
from tfio.runtime.devices.cpu.views import View
from tfio.runtime.ops.image.sampling import Samples

Axis = tuple[Value, list[Pointer], Pointer]  # the new size; offsets of one or two samples; the second one's weights


def _between(samples: list[Value], weight: Value) -> Value:
    return samples[0] if len(samples) == 1 else (samples[1] - samples[0]) * weight + samples[0]


def _resize(unit: Value, x: Pointer, stride: Value, out: Pointer, channels: Value, down: Axis, across: Axis) -> None:
    """A unit is a row of the output."""
    row = unit % down[0]
    sources, lower = [x + unit // down[0] * stride + offsets[row] for offsets in down[1]], down[2][row].splat()
    for column in loop(0, across[0]):
        pixels = [[source + offsets[column] for offsets in across[1]] for source in sources]
        right, target = across[2][column].splat(), out + (unit * across[0] + column) * channels
        for channel, mask in vectors(0, channels):
            rows = [_between([(pixel + channel).load(mask) for pixel in pair], right) for pair in pixels]
            (target + channel).store(_between(rows, lower), mask)


def resize(builder: Builder, out: View, x: View, samples: list[Samples]) -> None:
    """Each axis takes its nearest sample, or interpolates between two."""
    x, axes = dense(builder, x), []
    for axis, each in enumerate(samples, 1):
        if (
            each.indices.shape[1] != out.shape[axis]
            or not 0 <= each.indices.min() <= each.indices.max() < x.shape[axis]
        ):
            raise IndexError("a sample lies outside the image")
        offsets = [indices.astype(np.int64) * math.prod(x.shape[axis + 1 :]) for indices in each.indices]
        axes.append((out.shape[axis], offsets, View.of(each.weights[-1])))
    batch, height, width, channels = out.shape
    cycles = 8 * width * math.ceil(channels / builder.target.lanes)
    builder.launch(_resize, batch * height, cycles, x, x.size // batch, out, channels, *axes)
