"""Gathering kernel launches into a program, finding room for their buffers, and running it."""

from __future__ import annotations

import bisect
import contextlib
import functools
import hashlib
import math
import struct
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfio.runtime.devices.cpu import compiler, team
from tfio.runtime.devices.cpu.compiler import Target
from tfio.runtime.devices.cpu.language import INT, Function, Pointer, loop
from tfio.runtime.devices.cpu.threads import get_threads
from tfio.runtime.devices.cpu.views import FLOAT_BYTES, Buffer, View
from tfio.runtime.optimize.backend import NeedsReplay
from tfio.runtime.optimize.profiling import current_profile

LINE = 16  # floats in a cache line
TASK_CYCLES = 8_000  # the least work that is worth handing to another thread
WAKING_CYCLES = 300_000  # the least that is worth waking one for

_ABSOLUTE, _ARENA, _FIRST_ARRAY = range(3)  # the bases of a run; its inputs and then its outputs come last

_constants: weakref.WeakValueDictionary[bytes, np.ndarray] = weakref.WeakValueDictionary()
_idle_arenas: list[tuple[np.ndarray, int]] = []  # all programs share them


def aligned_floats(size: int) -> np.ndarray:
    """An uninitialised array that starts on a cache line."""
    room = np.empty(size + LINE, np.float32)
    start = -room.ctypes.data // FLOAT_BYTES % LINE
    return room[start : start + size]


def shared(array: np.ndarray) -> np.ndarray:
    """`array`, or an equal one that some plan holds already, as those for other batch sizes do."""
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    digest.update(array.data)
    return _constants.setdefault(digest.digest(), array)


class Launch(NamedTuple):
    address: int
    arguments: list[Any]
    units: int
    cycles: float  # a rough cost of each unit


class Builder:
    """Collects launches in the order in which they are to run."""

    def __init__(self, target: Target, *, repeatable: bool = False) -> None:
        self.target = target
        self.repeatable = repeatable  # whether the graph may be run again by replay, should the alarm be raised
        self.launches: list[Launch] = []
        self.derived: dict[Hashable, View] = {}  # copies, packed weights and the like, so that each is made once
        self.alarm = View.new([1])  # a kernel writes here if its results cannot be trusted

    def launch(self, kernel: Callable[..., None], units: int, cycles: float, *arguments: Any, **options: Any) -> None:
        """Have `kernel(unit, *arguments, **options)` run for each unit, in any order and on any thread.

        The kernel is compiled once for each set of options. Arguments reach it when it runs: an int as an integer, a
        float as a vector, a view or an int64 array as a pointer to its start, and a sequence as a list of these.
        """
        address = _load(kernel, _kind(arguments), tuple(options.items()), self.target)
        self.launches.append(Launch(address, list(_flat(arguments)), units, cycles))


def _kind(argument: Any) -> Hashable:
    return tuple(map(_kind, argument)) if isinstance(argument, list | tuple) else type(argument)


def _flat(argument: Any) -> Iterator[Any]:
    if isinstance(argument, list | tuple):
        for each in argument:
            yield from _flat(each)
    else:
        yield argument


@functools.cache
def _load(kernel: Callable[..., None], kinds: Any, options: tuple[tuple[str, Any], ...], target: Target) -> int:
    with Function(kernel.__name__.strip("_"), ["ptr", "ptr", INT, INT], target.lanes) as function:
        table, bases, first, last = function.parameters
        words = (Pointer(table, INT)[index] for index in range(1 << 30))

        def read(kind: Any) -> Any:
            if isinstance(kind, tuple):
                return list(map(read, kind))
            if kind is View or kind is np.ndarray:
                address = Pointer(bases, INT)[next(words)] + next(words)
                return Pointer(address.convert("inttoptr", "ptr"), "float" if kind is View else INT)
            word = next(words)
            return word.convert("bitcast", "double").convert("fptrunc", "float").splat() if kind is float else word

        arguments = read(kinds)
        for unit in loop(first, last):
            kernel(unit, *arguments, **dict(options))
    return compiler.load(function, target)


def place_buffers(launches: Sequence[Launch], outside: set[Buffer]) -> tuple[dict[Buffer, int], int]:
    """An offset in one arena for each temporary buffer, and the arena's size. Room is used again once it is dead."""
    uses = [
        dict.fromkeys(x.buffer for x in launch.arguments if isinstance(x, View) and x.buffer.value is None)
        for launch in launches
    ]
    last_use = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
    blocks: dict[Buffer, tuple[int, int]] = {}  # size and offset
    free: list[tuple[int, int]] = []
    end = 0
    for index, buffers in enumerate(uses):
        own = [buffer for buffer in buffers if buffer not in outside]
        for buffer in own:
            if buffer not in blocks:
                size = -(-buffer.size // LINE) * LINE
                if (place := bisect.bisect_left(free, (size, 0))) < len(free):
                    blocks[buffer] = free.pop(place)
                else:
                    blocks[buffer], end = (size, end), end + size
        for buffer in own:
            if last_use[buffer] == index:
                bisect.insort(free, blocks[buffer])
    return {buffer: offset for buffer, (_, offset) in blocks.items()}, end


def _take_arena(size: int) -> tuple[np.ndarray, int]:
    """Scratch memory that no other call is using, and its address."""
    with contextlib.suppress(IndexError):
        if (idle := _idle_arenas.pop())[0].size >= size:
            return idle
    arena = aligned_floats(size)
    return arena, arena.ctypes.data


class Program:
    """Launches with all their arguments worked out. Each input and output is the whole of a buffer of its own."""

    def __init__(
        self,
        builder: Builder,
        inputs: Sequence[View],
        outputs: Sequence[View],
        parts: Sequence[tuple[str, str, range]],
    ) -> None:
        """`parts` are for profiles: the name, the op and the launches of each node."""
        self._parts = parts
        self._work = team.worker(builder.target)
        self._input_shapes, self._output_shapes = [x.shape for x in inputs], [y.shape for y in outputs]
        self._held: list[np.ndarray] = []
        arrays = {x.buffer: base for base, x in enumerate([*inputs, *outputs, builder.alarm], _FIRST_ARRAY)}
        places, self._arena_size = place_buffers(builder.launches, set(arrays))
        weakref.finalize(self, _idle_arenas.clear)  # they may be larger than any other program needs

        def encoded(x: Any) -> Sequence[int]:
            if isinstance(x, View) and x.buffer.value is None:
                return arrays.get(x.buffer, _ARENA), (places.get(x.buffer, 0) + x.offset) * FLOAT_BYTES
            if isinstance(x, View | np.ndarray):
                self._held.append(x.as_array() if isinstance(x, View) else x)
                return _ABSOLUTE, self._held[-1].ctypes.data
            return struct.unpack("q", struct.pack("d", x)) if isinstance(x, float) else [x]

        heads: list[int] = []
        words: list[int] = []
        shared_cycles = 0.0
        for address, arguments, units, cycles in builder.launches:
            tasks = max(1, min(units, int(units * cycles / TASK_CYCLES), 16 * get_threads()))
            shared_cycles += units * cycles * (tasks > 1)
            heads += [address, 4 * len(builder.launches) + len(words), units, math.ceil(units / tasks)]
            words += [word for x in arguments for word in encoded(x)]
        self._table = np.array(heads + words, np.int64)
        self._most_threads = max(1, int(shared_cycles / WAKING_CYCLES))
        self._launches = range(len(builder.launches))

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if [x.shape for x in inputs] != self._input_shapes:  # kernels check nothing
            raise ValueError(f"the inputs were planned to have the shapes {self._input_shapes}")
        inputs = tuple([np.require(x, np.float32, "CA") for x in inputs])
        outputs, alarm = [np.empty(shape, np.float32) for shape in self._output_shapes], np.zeros(1, np.float32)
        arena = _take_arena(self._arena_size)
        bases = np.array([0, arena[1], *[x.ctypes.data for x in (*inputs, *outputs, alarm)]], np.int64)

        def run(launches: range) -> None:
            team.run(self._work, self._table, launches, bases, min(get_threads(), self._most_threads))

        if (profile := current_profile()) is None:
            run(self._launches)
        else:
            for name, op, launches in self._parts:
                profile.measure(name, op, run, [launches])
        _idle_arenas.append(arena)
        if alarm[0]:
            raise NeedsReplay
        return outputs
