"""How many threads compiled plans use, and the threads that help the one that calls."""

from __future__ import annotations

import contextlib
import math
import os
import queue
import threading
from collections.abc import Callable
from pathlib import Path

from tfio.errors import InvalidArgumentError

MAX_DEFAULT_THREADS = 16  # one inference seldom gains from more


def _default_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota(Path("/sys/fs/cgroup")), MAX_DEFAULT_THREADS)


def _quota(cgroup: Path) -> int:
    """The cores' worth of time that a container is allowed. It sees all of its host's cores."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with contextlib.suppress(OSError, ValueError):  # no such version of cgroups, or "max"
            allowed, period = [int(word) for name in names for word in (cgroup / name).read_text().split()]
            if allowed > 0:
                return math.ceil(allowed / period)
    return MAX_DEFAULT_THREADS


_count = _default_count()


def get_threads() -> int:
    """The number of threads that one call of a compiled plan may use, with the caller's own."""
    return _count


def set_threads(count: int) -> None:
    """Choose that number, for plans already made too. It starts as `OMP_NUM_THREADS`, or else as the cores to hand."""
    global _count
    if count < 1:
        raise InvalidArgumentError(f"the number of threads must be at least 1, not {count}")
    _count = int(count)


class _Helpers:
    """They sleep between jobs, and so take no time from BLAS or from the rest of the process."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[int], object], int]] = queue.SimpleQueue()
        self._started = 0

    def invite(self, job: Callable[[int], object], count: int) -> None:
        """Have `job(1)` to `job(count)` called, when helpers are free. The caller must not rely on them."""
        while self._started < count:
            try:
                threading.Thread(target=self._serve, name="tfio kernels", daemon=True).start()
            except RuntimeError:  # the process is at its limit of threads, or is exiting
                break
            self._started += 1
        for member in range(1, min(count, self._started) + 1):
            self._jobs.put((job, member))

    def _serve(self) -> None:
        while True:
            job, member = self._jobs.get()
            job(member)
            del job


helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=helpers.__init__)  # type: ignore[misc]
