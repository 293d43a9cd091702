"""Joining, splitting, matching, hashing and formatting strings."""

import numpy as np

from tests.runtime.ops.table import case, ints, normal, refusal, strings

TEXT = strings([["Hello, wörld!", "", " a  b\tc\n"], ["İß ΟΔΟΣ 😀", b"\xff\x80a\0B\xe2\x82", ",a,,b, c,"]])
LINES, WORDS = TEXT.ravel(), strings([["ab", "cde", "fé😀g"], ["hij", "kl", "mnop"]])
NOTHING = strings([""])[:0]
LENGTHS = strings([bytes(range(200, 200 + size % 50)) * (1 + size // 50) for size in (*range(34), 99, 299)])
FLOATS = np.array([0, -0.0, 1.5, -2.25e-7, 123456789.125, 1e20, np.inf, -np.inf, np.nan, -np.nan, 0.1])
TOKENS = strings(list("abcdefg")), ints([0, 4, 4, 5, 7], "int64")


def ngrams(widths, pad, preserve=False, tokens=TOKENS):
    pads = {"left_pad": "<", "right_pad": ">", "pad_width": pad}
    return case("StringNGrams", *tokens, separator="|", ngram_widths=widths, preserve_short_sequences=preserve, **pads)


CASES = [
    case("StringJoin", [TEXT, "-", WORDS], separator=", "),
    case("StringJoin", [strings("a"), "b"]),
    refusal("StringJoin", [TEXT, WORDS[0]]),
    *[case("ReduceJoin", WORDS, axes, separator="+") for axes in (0, -1, [0, 1], [1, 0], [])],
    case("ReduceJoin", WORDS[:, :0], [1], keep_dims=True),
    refusal("ReduceJoin", WORDS, [0, -2]),
    refusal("ReduceJoin", WORDS, 2),
    case("UnsortedSegmentJoin", WORDS.T, ints([2, 0, 2]), 4, separator=":"),
    case("UnsortedSegmentJoin", WORDS, ints([[1, 0, 1], [0, 0, 1]], "int64"), 2),
    refusal("UnsortedSegmentJoin", WORDS, ints([0, 2]), 2),
    *[case("StringSplit", LINES, marks, skip_empty=skip) for marks in ("", " ", ", ]^") for skip in (True, False)],
    *[case("StringSplitV2", LINES, sep, maxsplit=most) for sep in ("", ",", ", ") for most in (-1, 0, 1, 3)],
    *[case(op, NOTHING, " ") for op in ("StringSplit", "StringSplitV2")],
    *[refusal(op, TEXT, " ") for op in ("StringSplit", "StringSplitV2")],
    case("StringStrip", TEXT),
    *[case(op, TEXT, encoding=encoding) for op in ("StringLower", "StringUpper") for encoding in ("", "utf-8")],
    refusal("StringLower", TEXT, encoding="latin-1"),
    *[case("StringLength", TEXT, unit=unit) for unit in ("BYTE", "UTF8_CHAR")],
    *[
        case("Substr", WORDS, ints(start), ints(length), unit=unit)
        for start, length in ((1, 2), (-2, 9), (2, -1), ([0, 1, -2], [1, 0, 1]), ([[1], [-1]], [[3], [1]]))
        for unit in ("BYTE", "UTF8_CHAR")
    ],
    case("Substr", strings([b"\x80\x80a\xc3\xa9"]), 1, 1, unit="UTF8_CHAR"),
    case("Substr", strings("fé😀g"), ints([0, 2, -1]), ints([2, 1, 1]), unit="UTF8_CHAR"),
    case("Substr", strings("thirteen"), ints([1, 5, 8], "int64"), ints([3, 2, 1], "int64")),
    *[refusal("Substr", WORDS, start, 1, unit=unit) for start in (3, -3) for unit in ("BYTE", "UTF8_CHAR")],
    *[ngrams(widths, pad) for widths in ([1], [2, 3], [5]) for pad in (0, 1, -1)],
    *[ngrams([6], pad, preserve=True) for pad in (0, 1)],
    ngrams([2], -1, tokens=(NOTHING, ints([0, 0, 0]))),
    *[case(op, LENGTHS, num_buckets=2**61 + 1) for op in ("StringToHashBucket", "StringToHashBucketFast")],
    case("StringToHashBucketFast", strings("a"), num_buckets=7),
    case("StringToHashBucketStrong", LENGTHS, num_buckets=2**61 + 1, key=[-5, 2**62]),
    *[case("StringToHashBucketStrong", x, num_buckets=99, key=[1, 2]) for x in (NOTHING, TEXT, strings("a"))],
    refusal("StringToHashBucketStrong", TEXT, num_buckets=3, key=[1]),
    *[case("Fingerprint", data, "farmhash64") for data in (TEXT, LINES, TEXT[:, :1], normal(3, 2), ints([1, 2]))],
    refusal("Fingerprint", TEXT, "md5"),
    refusal("Fingerprint", strings("a"), "farmhash64"),
    case("StaticRegexFullMatch", TEXT, pattern=r"(?i)\pL+, \S*|"),
    case("RegexFullMatch", TEXT, r"(?s).*[[:punct:]]"),
    refusal("RegexFullMatch", TEXT, r"(?=a)"),
    *[
        case("StaticRegexReplace", TEXT, pattern=pattern, rewrite=rewrite, replace_global=everywhere)
        for pattern, rewrite in (
            (r"[!\"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']", ""),
            (r"(\w)(x)?\b", r"<\1\2\0\\>"),
            (r"a*", "-"),
            (r"^.|$", "."),
            (r"\s+", r"\3"),
            (r"\p{Greek}", r"a\nb"),
        )
        for everywhere in (True, False)
    ],
    case("RegexReplace", TEXT, r"\PL", "_"),
    case("RegexReplace", strings([b"\xe0\x80\x80", b"\xf4\x90\x80\x80", b"\xed\xa0\x80", "é😀"]), "", "_"),
    refusal("RegexReplace", TEXT, "(", ""),
    *[
        case("StringToNumber", strings(["1", " -2.5e3 ", "+.5", "inf", "NaN", "0x1p-2", "1e-50", "1e60"]), out_type=t)
        for t in ("float32", "float64")
    ],
    *[case("StringToNumber", strings([" 7", "007\n"]), out_type=t) for t in ("int32", "int64", "uint32", "uint64")],
    case("StringToNumber", strings("-9223372036854775808"), out_type="int64"),
    *[refusal("StringToNumber", strings(text)) for text in ("", "1_0", "1 2", "1f")],
    *[refusal("StringToNumber", strings(text), out_type="int32") for text in ("1.0", "2147483648", "- 1", "0x10")],
    *[
        case("AsString", FLOATS.astype(dtype), **options)
        for dtype in ("float32", "float64")
        for options in ({}, {"precision": 2, "scientific": True}, {"shortest": True}, {"width": 12, "fill": "0"})
    ],
    *[case("AsString", ints([-12, 0, 100]), width=4, fill=fill) for fill in ("", " ", "+", "-", "0")],
    *[case("AsString", normal(3, dtype=t)) for t in ("int8", "int64", "float16", "bfloat16", "complex64")],
    case("AsString", ints([2**64 - 1], "uint64")),
    case("AsString", np.array([True, False])),
    *[case("AsString", WORDS, width=width) for width in (-1, 5)],
    refusal("AsString", ints([1]), precision=2),
    refusal("AsString", FLOATS, scientific=True, shortest=True),
    refusal("AsString", ints([1]), fill="x"),
    *[
        case("StringFormat", [x], summarize=edge)
        for x in (np.arange(70).reshape(2, 5, 7), FLOATS, FLOATS.astype("float32"), TEXT, np.array([True]))
        for edge in (2, -1)
    ],
    *[case("StringFormat", [x], summarize=0) for x in (TEXT, strings("a"))],
    case("StringFormat", [TEXT[:, :0]]),
    case("StringFormat", [strings("a\n"), ints([]), np.float32(1 / 3)], template="{}: {} and {}.", placeholder="{}"),
    refusal("StringFormat", [ints(1)], template="%s %s"),
]
