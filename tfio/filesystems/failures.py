"""Turning whatever a filesystem raises into one of tfio's errors, free of credentials."""

from __future__ import annotations

import errno
import re

from tfio import errors

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(\bhttps?://[^\s?]*)\?(?:(?!::)[^\s'\"])*", re.IGNORECASE)

_BY_TYPE: list[tuple[type[Exception], type[errors.OpError], str | None]] = [
    (FileNotFoundError, errors.NotFoundError, "no such file or directory"),
    (FileExistsError, errors.AlreadyExistsError, "already exists"),
    (IsADirectoryError, errors.FailedPreconditionError, "is a directory, not a file"),
    (NotADirectoryError, errors.FailedPreconditionError, "a file is where a directory should be"),
    (PermissionError, errors.PermissionDeniedError, None),
    (TimeoutError, errors.DeadlineExceededError, None),
    (ConnectionError, errors.UnavailableError, None),
    (NotImplementedError, errors.UnimplementedError, None),
    (ValueError, errors.InvalidArgumentError, None),
]
_BY_ERRNO: dict[int | None, type[errors.OpError]] = {
    errno.ENOSPC: errors.ResourceExhaustedError,
    errno.EDQUOT: errors.ResourceExhaustedError,
    errno.EFBIG: errors.ResourceExhaustedError,
    errno.EMFILE: errors.ResourceExhaustedError,
    errno.ENOTEMPTY: errors.FailedPreconditionError,
    errno.ELOOP: errors.FailedPreconditionError,
    errno.ENAMETOOLONG: errors.InvalidArgumentError,
    errno.EROFS: errors.PermissionDeniedError,
}


def redact(text: str) -> str:
    """`text` without the user, password and HTTP query of any URL in it."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text)) if "://" in text else text


def translate(error: Exception, url: str) -> errors.OpError:
    """The tfio error for `error`, naming `url`."""
    if isinstance(error, errors.OpError):
        return error if url in error.message else type(error)(f"{url}: {redact(error.message)}")
    detail = redact(getattr(error, "strerror", None) or str(error) or type(error).__name__)
    for builtin, kind, text in _BY_TYPE:
        if isinstance(error, builtin):
            return kind(f"{url}: {text or detail}")
    return _BY_ERRNO.get(getattr(error, "errno", None), errors.UnknownError)(f"{url}: {detail}")
