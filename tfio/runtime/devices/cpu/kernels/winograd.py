"""3x3 convolution by Winograd's F(2x2, 3x3), which takes 16 products for four outputs where the direct way takes 36.

It only adds, subtracts and halves, and no output touches an input outside its own window, so it rounds about as well
as the direct way. Larger tiles would save more and have neither merit. An infinity may become a NaN, though, so any
result that is not finite raises the alarm.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfio.runtime.devices.cpu.kernels.elementwise import Epilogue, Output
from tfio.runtime.devices.cpu.kernels.functions import Formula
from tfio.runtime.devices.cpu.kernels.products import Geometry, multiply
from tfio.runtime.devices.cpu.kernels.rows import sum_of_lanes
from tfio.runtime.devices.cpu.kernels.windows import Image
from tfio.runtime.devices.cpu.language import Pointer, Value, Variable, fma, loop, vectors, when
from tfio.runtime.devices.cpu.program import LINE, Builder
from tfio.runtime.devices.cpu.views import View

_MIN_CHANNELS = 32  # with fewer, the transforms cost what the products save
_MIN_TILES = 32  # with fewer, reading the larger weights does
_PIECE = 1024
_SPREAD = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])


def pays(out: View, filter: View, geometry: Geometry) -> bool:
    if filter.buffer.value is None or [*map(tuple, geometry[:3])] != [(3, 3), (1, 1), (1, 1)]:
        return False
    return min(filter.shape[2:]) >= _MIN_CHANNELS and min(out.shape[1:3]) > 3 and math.prod(_tiles(out)) >= _MIN_TILES


def _tiles(out: View) -> tuple[int, int, int]:
    return out.shape[0], math.ceil(out.shape[1] / 2), math.ceil(out.shape[2] / 2)


def _both_ways(transform: Callable[..., Sequence[Value]], square: Sequence[Sequence[Value]]) -> list[Sequence[Value]]:
    columns = [transform(*column) for column in zip(*square, strict=True)]
    return [transform(*row) for row in zip(*columns, strict=True)]


def _transform_input(
    unit: Value, source: Any, out: tuple[Pointer, Value], tiles: tuple[Value, Value], before: tuple[Value, Value]
) -> None:
    """A unit is a row of tiles."""
    x, (down, across) = Image(*source), tiles
    for tile in loop(0, across):
        top, left = unit % down * 2 - before[0], tile * 2 - before[1]
        pixels = [[x.pixel(unit // down, top + row, left + column) for column in range(4)] for row in range(4)]
        target = out[0] + (unit * across + tile) * out[1]
        for channel, mask in vectors(0, x.channels):
            square = [[(pixel + channel).load(mask) for pixel in row] for row in pixels]
            spread = _both_ways(lambda a, b, c, d: (a - c, b + c, c - b, b - d), square)
            for place in range(16):
                (target + place * x.channels + channel).store(spread[place // 4][place % 4], mask)


def _transform_output(
    unit: Value,
    products: tuple[Pointer, Value],
    out: tuple[Pointer, Value, Value, Value],
    epilogue: Any,
    alarm: Pointer,
    *,
    formula: Formula,
) -> None:
    _, height, width, channels = out
    output = Output(out[0], channels, epilogue, formula)
    down, across = (height + 1) // 2, (width + 1) // 2
    zeros = Variable(0.0)  # unless something is not finite
    for tile in loop(0, across):
        source, top, left = products[0] + (unit * across + tile) * products[1], unit % down * 2, tile * 2
        for channel, mask in vectors(0, channels):
            flat = [(source + place * channels + channel).load(mask) for place in range(16)]
            results = _both_ways(lambda a, b, c, d: (a + b + c, b - c - d), [flat[at : at + 4] for at in (0, 4, 8, 12)])
            for row, column in np.ndindex(2, 2):
                with when((top + row < height) & (left + column < width)):
                    zeros.value = fma(results[row][column], 0.0, zeros.value)
                    pixel = (unit // down * height + top + row) * width + left + column
                    output.store(results[row][column], pixel, channel, mask)
    total = sum_of_lanes(zeros.value)
    with when(total.differs(0.0)):
        alarm[0] = total


def _spread_filter(filter: np.ndarray) -> np.ndarray:
    """Worked out in float64, so that it is rounded once; and in pieces, which are too small for BLAS's threads."""
    taps, matrix = filter.reshape(9, -1), np.kron(_SPREAD, _SPREAD)
    spread = np.empty((16, taps.shape[1]), np.float32)
    for start in range(0, taps.shape[1], _PIECE):
        spread[:, start : start + _PIECE] = matrix @ taps[:, start : start + _PIECE]
    return spread.reshape(16, *filter.shape[2:])


def convolve(builder: Builder, out: View, x: View, filter: View, geometry: Geometry, epilogue: Epilogue) -> None:
    batch, down, across = _tiles(out)
    if ("winograd", filter) not in builder.derived:
        builder.derived["winograd", filter] = View.of(_spread_filter(filter.as_array()))

    def scratch(channels: int) -> View:
        """[16, tiles, channels], tile by tile. A spare line keeps successive tiles out of one set of the cache."""
        rows = View.new((batch * down * across, 16 * channels + LINE))
        return rows.strided((16, rows.shape[0], channels), (channels, rows.shape[1], 1))

    spread, products = map(scratch, filter.shape[2:])
    reading, writing = (across * 64 * channels / builder.target.lanes for channels in filter.shape[2:])
    source = Image.arguments(builder, x)
    builder.launch(
        _transform_input, batch * down, reading, source, (spread, spread.strides[1]), (down, across), geometry.before
    )
    multiply(builder, products, spread, builder.derived["winograd", filter], Epilogue())
    arguments = (products, products.strides[1]), (out, *out.shape[1:]), epilogue.arguments(builder, out), builder.alarm
    builder.launch(_transform_output, batch * down, writing, *arguments, formula=epilogue.formula)
