"""The threads that fetch in parallel and ahead."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

from tfio.filesystems.forks import ForkSafe

T = TypeVar("T")
_THREADS = 8


class Workers(ForkSafe):
    def _reset(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="tfio-fetch")

    def start(self, task: Callable[[T], object], item: T) -> Future | None:
        with suppress(RuntimeError):  # the interpreter is shutting down
            return self._pool.submit(task, item)
        return None

    def each(self, task: Callable[[T], object], items: Sequence[T]) -> None:
        """Run `task` on every item. The caller runs what no worker has begun, so nested calls cannot deadlock."""
        futures = [None, *(self.start(task, item) for item in items[1:])]
        try:
            for item, future in zip(items, futures, strict=True):
                if future is None or future.cancel():
                    task(item)
                elif future.done():
                    future.result()
        finally:
            begun = [future for future in futures if future is not None and not future.cancel()]
            wait(begun)  # they write into the caller's buffer
        for future in begun:
            future.result()


workers = Workers()
