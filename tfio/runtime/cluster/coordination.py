"""Task numbers and states, a key-value store and barriers, kept in the scheduler's metadata, locks and events."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Iterator
from typing import Any

from tfio.errors import (
    AlreadyExistsError,
    CancelledError,
    DeadlineExceededError,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    OpError,
)
from tfio.runtime.cluster.transport import POLL_SECONDS, distributed

_FAILURES = {error.__name__: error for error in (CancelledError, DeadlineExceededError, InternalError)}


def task_name(number: int) -> str:
    return f"/job:worker/task:{number}"


class Coordinator:
    """What all the clients and workers of one cluster share. On a worker, `Coordinator()` finds its cluster."""

    def __init__(self, client: Any = None) -> None:
        try:
            self._client = client or distributed().get_client()
        except ValueError:
            raise FailedPreconditionError("there is no cluster here; call connect, or run this on a worker") from None

    def tasks(self, *, renumber: bool = False) -> dict[str, str]:
        """Each task's worker address, lost ones too. A new worker gets the next number, which it keeps."""
        with self._locked("tasks"):
            known: list[str] = [] if renumber else self._get("tasks", "addresses") or []
            addresses = [*known, *sorted(self._client.nthreads().keys() - {*known})]
            self._set("tasks", "addresses", addresses)
        return {task_name(number): address for number, address in enumerate(addresses)}

    def task_states(self) -> dict[str, str]:
        """Whether each task is "connected" or "disconnected"."""
        tasks, alive = self.tasks(), self._client.nthreads()
        return {name: "connected" if address in alive else "disconnected" for name, address in tasks.items()}

    def current_task(self) -> str:
        """The name of the task that this code is running on."""
        try:
            address = distributed().get_worker().address
        except ValueError:
            raise FailedPreconditionError("this is not a worker; say which participant you are") from None
        return next(name for name, other in self.tasks().items() if other == address)

    def set(self, key: str, value: str | bytes) -> None:
        """Store a value. A key is set once, until it is deleted."""
        if not isinstance(value, str | bytes):
            raise InvalidArgumentError(f"values are str or bytes, not {type(value).__name__}")
        with self._locked("values"):
            if self._get("values", key) is not None:
                raise AlreadyExistsError(f"the key {key!r} is set already; delete it first")
            self._set("values", key, value)
            self._event("values", key).set()

    def get(self, key: str, timeout: float | None = None) -> str | bytes:
        """A key's value, waiting for it to be set: for ever if `timeout` is None or 0."""
        while (value := self._get("values", key)) is None:
            if not self._event("values", key).wait(timeout or None):
                raise DeadlineExceededError(f"the key {key!r} was not set within {timeout:g} s")
        return value

    def delete(self, key: str) -> None:
        """Delete a key, and every key under `key/`."""
        with self._locked("values"):
            values = self._client.get_metadata(["tfio", "values"], {})
            for doomed in [other for other in values if f"{other}/".startswith(f"{key.rstrip('/')}/")]:
                self._event("values", doomed).clear()
                del values[doomed]
            self._client.set_metadata(["tfio", "values"], values)

    def barrier(
        self, name: str, timeout: float, participants: Collection[str] | None = None, participant: str | None = None
    ) -> None:
        """Wait until all `participants` (by default, the connected tasks) have called this with the same name.

        The first to arrive fixes the time-out. A barrier is used once: those who come later get its outcome.
        """
        me = participant or self.current_task()
        with self._locked("barriers"):
            barrier = self._get("barriers", name) or self._new_barrier(timeout, participants)
            if participants is not None and sorted({*participants}) != list(barrier["expected"]):
                raise InvalidArgumentError(f"the barrier {name!r} is for {', '.join(barrier['expected'])}")
            if me not in barrier["expected"]:
                raise InvalidArgumentError(f"{me} is not among the participants of the barrier {name!r}")
            if barrier["outcome"] is None:
                if me in barrier["arrived"]:
                    raise FailedPreconditionError(f"{me} is waiting at the barrier {name!r} already")
                barrier["arrived"] = [*barrier["arrived"], me]
                self._update(name, barrier, None if _missing(barrier) else ())
        deadline = time.monotonic() + barrier["timeout"]
        while not self._event("barriers", name).wait(POLL_SECONDS):
            states = self.task_states()
            if lost := [task for task in barrier["expected"] if states.get(task) == "disconnected"]:
                self._fail(name, InternalError, f"lost {', '.join(lost)}")
            elif time.monotonic() > deadline:
                self._fail(name, DeadlineExceededError, f"timed out after {barrier['timeout']:g} s")
        if outcome := self._get("barriers", name)["outcome"]:
            raise _FAILURES[outcome[0]](outcome[1])

    def cancel_barrier(self, name: str) -> None:
        """Release those who wait at a barrier, with an error."""
        if self._get("barriers", name) is None:
            raise FailedPreconditionError(f"nobody has reached a barrier named {name!r}")
        self._fail(name, CancelledError, "was cancelled")

    def _new_barrier(self, timeout: float, participants: Collection[str] | None) -> dict[str, Any]:
        if participants is None:
            participants = [task for task, state in self.task_states().items() if state == "connected"]
        return {"expected": sorted({*participants}), "arrived": [], "timeout": timeout, "outcome": None}

    def _fail(self, name: str, error: type[OpError], why: str) -> None:
        with self._locked("barriers"):
            barrier = self._get("barriers", name)
            if barrier["outcome"] is None:
                message = f"the barrier {name!r} {why}, while waiting for {', '.join(_missing(barrier))}"
                self._update(name, barrier, (error.__name__, message))

    def _update(self, name: str, barrier: dict[str, Any], outcome: tuple[str, ...] | None) -> None:
        """An outcome is None while the barrier is open, empty once it is passed, and otherwise an error."""
        self._set("barriers", name, barrier | {"outcome": outcome})
        if outcome is not None:
            self._event("barriers", name).set()

    def _get(self, table: str, key: str) -> Any:
        return self._client.get_metadata(["tfio", table, key], None)

    def _set(self, table: str, key: str, value: Any) -> None:
        self._client.set_metadata(["tfio", table, key], value)

    def _event(self, table: str, key: str) -> Any:
        return distributed().Event(f"tfio/{table}/{key}", self._client)

    @contextlib.contextmanager
    def _locked(self, table: str) -> Iterator[None]:
        with self._client.as_current(), distributed().Lock(f"tfio/{table}"):
            yield


def _missing(barrier: dict[str, Any]) -> list[str]:
    return [task for task in barrier["expected"] if task not in barrier["arrived"]]
