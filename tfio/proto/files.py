"""Parses the contents of a protobuf file, telling the binary form from the text form by content."""

import re
from typing import Any

from google.protobuf.message import DecodeError, EncodeError

from tfio.errors import DataLossError, ResourceExhaustedError

MAX_MESSAGE_BYTES = (2 << 30) - 1  # protobuf's own limit

_TEXT_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*+)*+(?:([A-Za-z_]\w*)\s*[:{<]|\Z)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")  # most binary tags are among these
_SAMPLE_BYTES = 64 << 10


def first_text_field(data: bytes) -> str | None:
    """The field with which a text message opens: empty if `data` holds only comments, None if it is not text."""
    match = None if _CONTROL.search(data, 0, _SAMPLE_BYTES) else _TEXT_START.match(data)
    return (match[1] or b"").decode() if match else None


def check_size(size: int, url: str) -> None:
    """Call this before reading a file that should be one message."""
    if size > MAX_MESSAGE_BYTES:
        raise ResourceExhaustedError(f"{url} has {size:,} bytes, past the 2 GiB that a protobuf message can hold")


def parse(message_type: Any, data: bytes, url: str) -> Any:
    """The message in `data`, which came from `url`. Unknown fields are kept in binary, and skipped in text."""
    invalid = f"{url} is not a valid {message_type.DESCRIPTOR.name}"
    if first_text_field(data) is None:
        try:
            return message_type.FromString(data)
        except DecodeError:
            raise DataLossError(f"{invalid}: it is damaged or cut short. Copy or download it again.") from None
    from google.protobuf import text_format

    from tfio.proto.schema import PackedTypes

    types: Any = PackedTypes()
    try:
        text = data.decode("utf-8-sig")
        return text_format.Parse(text, message_type(), descriptor_pool=types, allow_unknown_field=True)
    except (text_format.ParseError, ValueError) as error:
        raise DataLossError(f"{invalid} in text format: {str(error)[:300]}") from None
    except RecursionError:
        raise ResourceExhaustedError(f"{url} is nested too deeply to parse") from None


def serialize(message: Any, url: str, as_text: bool = False) -> bytes:
    """The contents of a file at `url` that holds `message`."""
    try:
        data = message.SerializeToString(deterministic=True)
    except EncodeError:
        raise ResourceExhaustedError(f"{url} would be past the 2 GiB that a protobuf message can hold") from None
    check_size(len(data), url)
    return str(message).encode() if as_text else data
