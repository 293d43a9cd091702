"""Regular expressions, in RE2's syntax and in its linear time."""

import functools
import re
from typing import Any

from tfio._extras import require
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import Array, op
from tfio.runtime.ops.common import same_shape, scalar
from tfio.runtime.ops.expansion import check_count
from tfio.runtime.ops.strings.common import each, per_element

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)
_PLAIN_CLASS = re.compile(rb"\[(?!\^)(\\\W|[^][\\])+\]")


@functools.lru_cache(maxsize=256)
def compile_pattern(pattern: bytes) -> Any:
    re2 = require("re2", "run", "Matching regular expressions")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise InvalidArgumentError(f"{pattern!r:.200} is not a valid regular expression: {error!s:.200}") from None


def _full_match(input: Array, pattern: bytes) -> Array:
    match = compile_pattern(pattern).fullmatch
    return each(lambda text: match(text) is not None, input, bool)


def _template(rewrite: bytes) -> tuple[list[bytes | int], bool]:
    r"""The text and group numbers of a rewrite, up to any escape but `\0` to `\9` and `\\`, and whether that is all."""
    parts: list[bytes | int] = []
    for position, piece in enumerate(_ESCAPE.split(rewrite)):
        if position % 2 and not (piece.isdigit() or piece == b"\\"):
            return parts, False
        parts.append(int(piece) if position % 2 and piece.isdigit() else piece)
    return parts, True


@functools.lru_cache(maxsize=256)
def _ascii_class(pattern: bytes) -> bytes | None:
    """The bytes that match, if the pattern is a plain class of ASCII characters, as when punctuation is stripped."""
    if not (pattern.isascii() and _PLAIN_CLASS.fullmatch(pattern)):
        return None
    return bytes(byte for byte in range(128) if compile_pattern(pattern).fullmatch(bytes([byte])))


def _first_character(text: bytes) -> bytes:
    """The bytes of the first character, or just the first byte if that is malformed."""
    return text.decode(errors="surrogateescape")[:1].encode(errors="surrogateescape")


def _replace(input: Array, pattern: bytes, rewrite: bytes, everywhere: bool) -> Array:
    regex, (template, is_whole) = compile_pattern(pattern), _template(rewrite)
    groups = [part for part in template if isinstance(part, int)]
    if max(groups, default=0) > regex.groups or not (is_whole or everywhere):
        return input  # RE2 reports a failure, which TensorFlow ignores
    if everywhere and rewrite == b"" and (unwanted := _ascii_class(pattern)) is not None:
        return each(lambda text: text.translate(None, unwanted), input)

    def replace(text: bytes) -> bytes:
        """Unlike Python's `sub`, RE2 skips an empty match that touches the match before."""
        pieces = []
        copied = position = 0
        last_end = -1
        while position <= len(text) and (found := regex.search(text, position)):
            start, end = found.span()
            if end == last_end:
                position += len(_first_character(text[position : position + 4])) or 1
                continue
            pieces.append(text[copied:start])
            pieces += [found[part] or b"" if isinstance(part, int) else part for part in template]
            copied = position = last_end = end
            if not everywhere:
                break
        check_count(sum(map(len, pieces)))
        return b"".join([*pieces, text[copied:]])

    return each(replace, input)


@per_element
@op("input: string -> output: bool")
def StaticRegexFullMatch(input: Array, *, pattern: bytes) -> Array:
    """Whether the whole of each string matches."""
    return _full_match(input, pattern)


@op("input: string, pattern: string -> output: bool")
def RegexFullMatch(input: Array, pattern: Array) -> Array:
    """Whether the whole of each string matches."""
    return _full_match(input, scalar(pattern, "the pattern"))


RegexFullMatch.shape(same_shape)


@per_element
@op("input: string -> output: string")
def StaticRegexReplace(input: Array, *, pattern: bytes, rewrite: bytes, replace_global: bool = True) -> Array:
    """Each string with every match, or only the first, rewritten."""
    return _replace(input, pattern, rewrite, replace_global)


@op("input: string, pattern: string, rewrite: string -> output: string")
def RegexReplace(input: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True) -> Array:
    """Each string with every match, or only the first, rewritten."""
    return _replace(input, scalar(pattern, "the pattern"), scalar(rewrite, "the rewrite"), replace_global)


RegexReplace.shape(same_shape)
