"""Code points and their encodings."""

import numpy as np

from tests.runtime.ops.table import case, ints, refusal, strings

TEXT = "a\x01é€😀\ufffd\x7f"
VALID = strings([[TEXT, ""], ["\ufeffb", "\n"]])
MALFORMED = strings([b"a\xff\xfeb", b"\xe2\x82", b"\xf0\x9f\x98x\xc0\x80", b"\xed\xa0\x80\x01", b"\xf4\x90\x80\x80"])
CODES, SPLITS = ints([71, 0, 0xE9, 0x1F600, -1, 0xD800, 0x110000, 0xFFFE, 0xFDD0, 65]), ints([0, 4, 4, 10], "int64")
OPTIONS = [
    {},
    {"errors": "ignore"},
    {"replacement_char": 63, "replace_control_characters": True},
    {"errors": "ignore", "replace_control_characters": True},
]
OUTPUTS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")


def decode(text, encoding, **attrs):
    return case("UnicodeDecodeWithOffsets", text, input_encoding=encoding, **attrs)


CASES = [
    case("UnicodeDecode", VALID, input_encoding="utf8", errors="strict", Tsplits="int32"),
    case("UnicodeDecode", VALID[:0], input_encoding="UTF-8"),
    *[decode(text, "UTF-8", **options) for text in (VALID, MALFORMED) for options in OPTIONS],
    decode(VALID, "UTF-8", errors="strict", replace_control_characters=True),
    *[decode(MALFORMED, encoding) for encoding in ("US-ASCII", "ISO-8859-1")],
    *[
        decode(strings([text.encode(f"utf-{bits}-{order}") for text in ("", mark + TEXT, mark + "z")]), name)
        for mark in ("", "\ufeff")
        for bits in (16, 32)
        for order in ("be", "le")
        for name in (f"UTF-{bits}", f"UTF-{bits}-{order}")
    ],
    decode(strings([b"\xd8\0\0a", b"\xdc\0\0a\0", b"\0a\xd8\0"]), "UTF-16-BE"),
    refusal("UnicodeDecode", MALFORMED, input_encoding="UTF-8", errors="strict"),
    refusal("UnicodeDecode", VALID, input_encoding="runes"),
    *[case("UnicodeTranscode", VALID, input_encoding="UTF-8", output_encoding=output) for output in OUTPUTS],
    *[case("UnicodeTranscode", MALFORMED, input_encoding="UTF-8", output_encoding="UTF-8", **each) for each in OPTIONS],
    *[case("UnicodeEncode", CODES, SPLITS, output_encoding=output) for output in OUTPUTS],
    case("UnicodeEncode", CODES, SPLITS, output_encoding="UTF-8", replacement_char=63),
    case("UnicodeEncode", CODES, SPLITS, output_encoding="UTF-8", errors="ignore"),
    refusal("UnicodeEncode", CODES, SPLITS, output_encoding="UTF-8", errors="strict"),
    refusal("UnicodeEncode", CODES[:5], SPLITS, output_encoding="UTF-8"),
    case("UnicodeScript", CODES.reshape(2, 5)),
    case("UnicodeScript", np.arange(0, 0x1B00, 17, "int32")),
    case("UnicodeScript", ints([*map(ord, "漢かカ한ㄅꀀ𐌰𐀀𒀀𓀀𞤀𑼄")])),
]
