"""Time-outs for runs that could loop for ever."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

from tfio.errors import DeadlineExceededError

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextlib.contextmanager
def timeout(seconds: float | None) -> Iterator[None]:
    """Stop what runs in this block once `seconds` have passed. An op that has started is not interrupted."""
    token = _deadline.set(min(_deadline.get(), math.inf if seconds is None else time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    if time.monotonic() > _deadline.get():
        raise DeadlineExceededError("the run took longer than its time-out")


def seconds_left() -> float | None:
    """For passing the time-out on to another process."""
    deadline = _deadline.get()
    return None if deadline == math.inf else deadline - time.monotonic()
