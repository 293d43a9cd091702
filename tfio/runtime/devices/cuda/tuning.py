"""Choosing among a library's algorithms."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import cupy

from tfio.runtime.devices.cuda.native import LibraryError
from tfio.runtime.devices.cuda.recording import Recording

_REPEATS = 3

_tuning = ContextVar("tuning", default=False)


@contextlib.contextmanager
def tuning(enabled: bool = True) -> Iterator[None]:
    """Time the candidates of each `Choice` that the block calls. That pays only for work that will be repeated."""
    token = _tuning.set(enabled)
    try:
        yield
    finally:
        _tuning.reset(token)


class Choice:
    """Functions that compute the same thing, likeliest first. Calling it calls the best known one that works."""

    def __init__(self, candidates: Sequence[Callable[..., Any]]) -> None:
        self._candidates = candidates
        self._timed = False

    def __call__(self, *args: Any) -> Any:
        if not self._timed and len(self._candidates) > 1 and _tuning.get():
            self._candidates = sorted(self._candidates, key=lambda candidate: _milliseconds(candidate, args))
            self._timed = True
        candidates, failure = self._candidates, LibraryError("the library has no algorithm for these sizes and types")
        for index, candidate in enumerate(candidates):
            try:
                result = candidate(*args)
            except LibraryError as error:
                failure = error
                continue
            if index:
                self._candidates = candidates[index:]
            return result
        raise failure


def _milliseconds(candidate: Callable[..., Any], args: Sequence[Any]) -> float:
    """The GPU's time alone. Launching from Python takes longer than a small kernel does, so this replays a graph."""

    def repeat() -> None:
        for _ in range(_REPEATS):
            candidate(*args)

    try:
        candidate(*args)
        with tuning(False):
            recording = Recording(repeat)
    except (LibraryError, MemoryError, RuntimeError):
        return float("inf")
    recording.launch()
    start = cupy.cuda.get_current_stream().record(cupy.cuda.Event())
    recording.launch()
    end = cupy.cuda.get_current_stream().record(cupy.cuda.Event())
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end)
