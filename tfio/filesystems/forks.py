"""State that a forked child must not inherit: locks that may be held, threads that are gone, shared sockets."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class ForkSafe:
    """Calls `_reset` when made, and again in each forked child."""

    def __init__(self) -> None:
        self._reset()
        _instances.add(self)

    def _reset(self) -> None:
        raise NotImplementedError


_instances: WeakSet[ForkSafe] = WeakSet()


def _reset_all() -> None:
    for instance in list(_instances):
        instance._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)


class Recent(ForkSafe, Generic[T]):
    """The last few values that were costly to make. Threads that ask at once share the making."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._making: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            try:
                value = self.peek(key)
                if value is None:
                    value = make()
                    with self._lock:
                        self._values[key] = value
                        if len(self._values) > self._count:
                            self._values.popitem(last=False)
                return value
            finally:
                with self._lock:
                    self._making.pop(key, None)

    def peek(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
