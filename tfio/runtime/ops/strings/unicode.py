"""Converting between encoded text and code points."""

import codecs
import functools
import re
from typing import Any, NamedTuple

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError, UnimplementedError
from tfio.runtime.core import Array, Shape, Spec, op
from tfio.runtime.ops.common import INDICES, check
from tfio.runtime.ops.sparse.common import length_of
from tfio.runtime.ops.sparse.rows import check_splits, places_in_rows, row_splits, split_rows, splits_of
from tfio.runtime.ops.strings.common import per_element, vector

_LAST_CONTROL = 0x1F
_REPLACEMENT = 0xFFFD
_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")

# Those that Python and TensorFlow's ICU read alike. Their tables for Shift-JIS, GBK and the like differ in places.
_INPUT_ENCODINGS = {
    "utf8": "utf-8",
    **{f"utf{bits}{order[1:]}": f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-be", "-le")},
    **dict.fromkeys(("ascii", "usascii"), "ascii"),
    **dict.fromkeys(("latin1", "iso88591"), "latin-1"),
}

# Valid text has no surrogates, so one can stand for each malformed sequence, and say how many bytes that had.
_MALFORMED = 0xD800


def _mark_malformed(error: Any) -> tuple[str, int]:
    return chr(_MALFORMED + error.end - error.start), error.end


codecs.register_error("tfio.mark", _mark_malformed)


class _Characters(NamedTuple):
    """The characters of some strings, laid end to end."""

    splits: Array
    codes: Array
    starts: Array  # the offset of each in its string


def _byte_order(data: bytes, encoding: str) -> tuple[str, int]:
    """The encoding with its byte order, which is big-endian unless a mark says otherwise, and the size of that mark."""
    if encoding not in ("utf-16", "utf-32"):
        return encoding, 0
    for ordered in (f"{encoding}-be", f"{encoding}-le"):
        if data.startswith(mark := "\ufeff".encode(ordered)):
            return ordered, len(mark)
    return f"{encoding}-be", 0


def _sizes(codes: Array, encoding: str) -> Array:
    """How many bytes encode each code point."""
    if encoding == "utf-8":
        return np.searchsorted([0, 0x80, 0x800, 0x10000], codes, "right")
    if encoding.startswith("utf-16"):
        return np.where(codes < 0x10000, 2, 4)
    return np.full(len(codes), 4 if encoding.startswith("utf-32") else 1)


def _read(strings: Array, input_encoding: str) -> _Characters:
    """The characters as they stand, with a surrogate for each malformed sequence."""
    encoding = _INPUT_ENCODINGS.get(re.sub(r"[\W_]", "", input_encoding.lower()))
    if encoding is None:
        raise UnimplementedError(f"tfio reads UTF-8, UTF-16, UTF-32, ASCII and Latin-1, and not {input_encoding!r}")
    items = strings.ravel().tolist()
    first = next((at for at, data in enumerate(items) if data), None)
    mark = 0
    if first is not None:  # TensorFlow reads a whole tensor as one stream, so only its first string may have a mark
        encoding, mark = _byte_order(items[first], encoding)
        items[first] = items[first][mark:]
    texts = [data.decode(encoding, "tfio.mark") for data in items]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4")
    splits = row_splits(texts)
    sizes = np.where(_is_surrogate(codes), codes - _MALFORMED, _sizes(codes, encoding))
    sizes[:1] += mark
    offsets = splits_of(sizes)
    return _Characters(splits, codes, offsets[:-1] - np.repeat(offsets[splits[:-1]], np.diff(splits)))


def _is_surrogate(codes: Array) -> Array:
    return (codes >= 0xD800) & (codes < 0xE000)


def _check_options(errors: str, replacement_char: int) -> None:
    check(errors in ("strict", "replace", "ignore"), f"errors must be 'strict', 'replace' or 'ignore', not {errors!r}")
    check(0 <= replacement_char <= 0x10FFFF, f"the replacement {replacement_char} is not a code point")


def _decode(
    strings: Array, input_encoding: str, errors: str, replacement_char: int, replace_control_characters: bool
) -> _Characters:
    _check_options(errors, replacement_char)
    splits, codes, starts = _read(strings, input_encoding)
    malformed = _is_surrogate(codes)
    if errors == "strict" and malformed.any():
        text = strings.flat[places_in_rows(splits)[0][malformed][0]]
        raise InvalidArgumentError(f"{text!r:.80} is not valid {input_encoding}")
    faulty = malformed | (codes <= _LAST_CONTROL) if replace_control_characters else malformed
    if errors == "ignore":
        return _Characters(splits_of(~faulty)[splits], codes[~faulty], starts[~faulty])
    return _Characters(splits, np.where(faulty, replacement_char, codes), starts)


def _encode(codes: Array, splits: Array, output_encoding: str) -> Array:
    check(output_encoding in _OUTPUT_ENCODINGS, f"the output must be one of {', '.join(_OUTPUT_ENCODINGS)}")
    text = np.where(_is_surrogate(codes), _REPLACEMENT, codes).astype("<i4").tobytes().decode("utf-32-le")
    return vector(map(functools.partial(str.encode, encoding=output_encoding), split_rows(text, splits)))


@op("input: string -> row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64", Tsplits=INDICES)
def UnicodeDecodeWithOffsets(
    input: Array,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = dtypes.int64,
) -> Any:
    """A ragged matrix of each string's code points, and the byte at which each starts."""
    return _decode(input, input_encoding, errors, replacement_char, replace_control_characters)


@op("input: string -> row_splits: Tsplits, char_values: int32", Tsplits=INDICES)
def UnicodeDecode(
    input: Array,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = dtypes.int64,
) -> Any:
    """A ragged matrix of each string's code points."""
    return _decode(input, input_encoding, errors, replacement_char, replace_control_characters)[:2]


@UnicodeDecode.shape
def _decode_shape(input: Spec, **_: Any) -> tuple[Shape, Shape]:
    return (None if input.size is None else input.size + 1,), (None,)


UnicodeDecodeWithOffsets.shape(lambda input, **_: (*_decode_shape(input), (None,)))


@per_element
@op("input: string -> output: string")
def UnicodeTranscode(
    input: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Array:
    """Each string in another encoding."""
    splits, codes, _ = _decode(input, input_encoding, errors, replacement_char, replace_control_characters)
    return _encode(codes, splits, output_encoding).reshape(input.shape)


@op("input_values: int32, input_splits: Tsplits -> output: string", Tsplits=INDICES)
def UnicodeEncode(
    input_values: Array,
    input_splits: Array,
    *,
    errors: str = "replace",
    output_encoding: str,
    replacement_char: int = _REPLACEMENT,
) -> Array:
    """The string that each row of a ragged matrix of code points spells."""
    _check_options(errors, replacement_char)
    check(input_values.ndim == 1, "the code points must be a vector")
    check_splits(input_splits, len(input_values))
    codes = input_values
    faulty = (codes < 0) | (codes > 0x10FFFF) | _is_surrogate(codes)
    if errors == "strict" and faulty.any():
        raise InvalidArgumentError(f"{codes[faulty][0]:#x} is not a character")
    if errors == "ignore":
        return _encode(codes[~faulty], splits_of(~faulty)[input_splits], output_encoding)
    return _encode(np.where(faulty, replacement_char, codes), input_splits, output_encoding)


@UnicodeEncode.shape
def _encode_shape(input_values: Spec, input_splits: Spec, **_: Any) -> Shape:
    count = length_of(input_splits)
    return (count and count - 1,)
