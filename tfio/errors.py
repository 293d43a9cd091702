"""TensorFlow's error classes, each also the built-in exception that Python code expects."""

from typing import ClassVar


class OpError(Exception):
    """The base of every error that tfio raises. `error_code` is TensorFlow's status code."""

    error_code: ClassVar[int] = 2

    def __init__(self, message: str) -> None:
        super().__init__(message)

    @property
    def message(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return self.message  # KeyError would print its repr


class CancelledError(OpError):
    """The work was cancelled."""

    error_code = 1


class UnknownError(OpError):
    """A failure that fits no other class."""

    error_code = 2


class InvalidArgumentError(OpError, ValueError):
    """An argument is wrong, whatever the state of the system."""

    error_code = 3


class DeadlineExceededError(OpError, TimeoutError):
    """The work did not finish in the time allowed."""

    error_code = 4


class NotFoundError(OpError, FileNotFoundError):
    """A file or another named thing does not exist."""

    error_code = 5


class UnknownNameError(NotFoundError, KeyError):
    """A checkpoint, graph or registry has nothing of that name. No other tfio error is a `KeyError`."""


class AlreadyExistsError(OpError, FileExistsError):
    """The target exists, and replacing it was not asked for."""

    error_code = 6


class PermissionDeniedError(OpError, PermissionError):
    """The caller, or the model being run, may not do this."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Space ran out, or an input is past a documented limit."""

    error_code = 8


class FailedPreconditionError(OpError):
    """The system is not in the state that the operation needs."""

    error_code = 9


class AbortedError(OpError):
    """A concurrent change interrupted the work, which may succeed if repeated."""

    error_code = 10


class OutOfRangeError(OpError, IndexError):
    """A read or an index goes past the end."""

    error_code = 11


class UnimplementedError(OpError, NotImplementedError):
    """The operation is not supported, or needs an extra that is not installed."""

    error_code = 12


class InternalError(OpError):
    """One of tfio's own invariants is broken."""

    error_code = 13


class UnavailableError(OpError, ConnectionError):
    """A server cannot be reached for now."""

    error_code = 14


class DataLossError(OpError):
    """Stored data is damaged."""

    error_code = 15


class UnauthenticatedError(OpError, PermissionError):
    """The credentials are missing or were refused."""

    error_code = 16
