"""Values that are packed into strings."""

import gzip
import zlib

import numpy as np

from tests.runtime.ops.table import case, ints, normal, program, refusal, strings

BYTES = strings([[bytes(range(40, 56))], [bytes(range(16))]])
UNEVEN = strings([b"", b"\xfb", b"\xff\xfe", b"abc", b"\0\1\2\3\4\5\6\7\x08"])
CSV = strings(['1,2.5,"a ""b"", c",x', ",,,", " 3 ,NA,plain,y"])
DEFAULTS = [ints([-1], "int64"), np.float32([0.5]), strings(["none"]), strings("?")]


def round_trip(x):
    @program(x)
    def serialized_tensor(ops, x):
        parsed = ops.ParseTensor(ops.SerializeTensor(x), out_type=x.dtype)
        return ops.Reshape(parsed, [-1]), ops.Shape(parsed)

    return serialized_tensor


CASES = [
    *[case("EncodeBase64", UNEVEN, pad=pad) for pad in (True, False)],
    case("DecodeBase64", strings(["", "-w", "-w==", "__4=", "YWJj"])),
    *[refusal("DecodeBase64", strings(text)) for text in ("+/8=", "YWJjZ", "YW Jj", "YQ=")],
    *[
        case("DecodeRaw", BYTES, out_type=dtype, little_endian=little)
        for dtype in ("uint8", "int16", "int64", "float16", "float32", "float64", "complex64")
        for little in (True, False)
    ],
    case("DecodeRaw", strings(b"\0\1"), out_type="bool"),
    case("DecodeRaw", strings(["", ""]), out_type="int32"),
    refusal("DecodeRaw", UNEVEN, out_type="uint8"),
    refusal("DecodeRaw", strings("abc"), out_type="int16"),
    *[case("DecodePaddedRaw", UNEVEN, 8, out_type=dtype) for dtype in ("uint8", "int32")],
    case("DecodePaddedRaw", UNEVEN, 4, out_type="uint16", little_endian=False),
    *[refusal("DecodePaddedRaw", UNEVEN, length, out_type="int32") for length in (0, 6)],
    refusal("DecodeCSV", strings("1,\r\n"), [[0], [0]]),
    case("DecodeCompressed", UNEVEN),
    case("DecodeCompressed", strings([zlib.compress(b"abc" * 99), zlib.compress(b"")]), compression_type="ZLIB"),
    case("DecodeCompressed", strings(gzip.compress(b"ab") + gzip.compress(b"cd")), compression_type="GZIP"),
    refusal("DecodeCompressed", strings("not compressed"), compression_type="GZIP"),
    refusal("DecodeCompressed", UNEVEN, compression_type="LZ4"),
    case("DecodeCSV", CSV, DEFAULTS, na_value="NA").without("gradient", because="defaults have none"),
    case("DecodeCSV", CSV, [DEFAULTS[0], DEFAULTS[2]], select_cols=[0, 2]),
    case("DecodeCSV", strings('"a\t1e-3'), [[""], [0.5]], field_delim="\t", use_quote_delim=False),
    refusal("DecodeCSV", CSV, DEFAULTS),
    refusal("DecodeCSV", CSV, DEFAULTS[:2], na_value="NA"),
    refusal("DecodeCSV", CSV, [ints([])], select_cols=[0]),
    *[refusal("DecodeCSV", strings(text), [strings([""])]) for text in ('a"b', '"a', '"a"b', "a\nb")],
    *[case("SerializeTensor", x) for x in (normal(2, 3), ints(5), UNEVEN, ints([]), np.array([True, False]))],
    *[round_trip(x).without("gradient", because="bytes have none") for x in (normal(2, 3, dtype="float16"), BYTES)],
    refusal("ParseTensor", strings(b"\xff"), out_type="int32"),
    refusal("ParseTensor", strings(b"\x08\x01\x12\x00"), out_type="int32"),
]
