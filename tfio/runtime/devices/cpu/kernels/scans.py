"""Loops. One trip is lowered, on buffers that stand for a different row of an array on each trip."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfio.runtime.devices.cpu.kernels.elementwise import as_rows, evaluate, reshape
from tfio.runtime.devices.cpu.program import Builder
from tfio.runtime.devices.cpu.views import View


def _moving(view: View, rows: View, trips: int) -> View:
    """Make the buffer of a new view stand for each of `rows` in turn."""
    if rows.shape[0] < trips or rows.shape[1] != view.buffer.size:
        raise IndexError(f"{trips} arrays of shape {view.shape} do not fit in {rows.shape}")
    view.buffer.rows = rows
    return view


def scan(
    builder: Builder,
    step: Callable[[list[View]], list[View]],
    trips: int,
    initial: Sequence[View],
    stacks: Sequence[View],
    fixed: Sequence[View],
) -> list[View]:
    """The outputs of a `_Scan`. What is carried is kept for every trip: one reads a row and writes the next."""
    histories = [View.new((trips + 1, x.size)) for x in initial]
    for history, x in zip(histories, initial, strict=True):
        evaluate(builder, reshape(builder, history.part(0, 0, 1), x.shape), [x])
    inputs = [_moving(View.new(x.shape), history, trips) for history, x in zip(histories, initial, strict=True)]
    for x in stacks:
        rows = as_rows(builder, reshape(builder, x, (trips, x.size // trips)))
        inputs.append(_moving(View.new(x.shape[1:]), rows, trips))
    outside = {x.buffer for x in fixed}
    with builder.repeating(trips, outside):
        results = step([*inputs, *fixed])
        kept = outside | {x.buffer for x in builder.derived.values()}
        stored: list[View] = []
        for index, y in enumerate(results):
            if index >= len(initial) and y in results[:index]:
                stored.append(stored[results.index(y)])
                continue
            rows = histories[index].part(0, 1, trips + 1) if index < len(initial) else View.new((trips, y.size))
            stored.append(rows)
            if y.is_whole and y.buffer not in kept:
                _moving(y, rows, trips)
            else:
                evaluate(builder, _moving(View.new(y.shape), rows, trips), [y])
    return [
        reshape(builder, rows.part(0, trips - 1, trips), y.shape)
        if index < len(initial)
        else reshape(builder, rows, (trips, *y.shape))
        for index, (rows, y) in enumerate(zip(stored, results, strict=True))
    ]
