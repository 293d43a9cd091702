"""Values that the tests, and the script that has TensorFlow write them, agree on; and ways to damage files."""

from pathlib import Path

import ml_dtypes
import numpy as np

FIXTURES = Path(__file__).parent / "fixtures"
EXAMPLE = Path(__file__).parents[2] / "examples" / "spirals"
SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"

PLAIN = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()  # noqa: SIM905
NARROW = [
    *("bfloat16", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
    *("int4", "uint4", "int2", "uint2", "float4_e2m1fn"),
]
QUANTIZED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
DTYPES = [*PLAIN, *NARROW, *QUANTIZED, "string"]
V1_DTYPES = [name for name in DTYPES if name not in {*NARROW, "uint32", "uint64", "qint16", "quint16"}]

MATRIX = np.arange(60, dtype=np.float32).reshape(6, 10)


def sample(dtype):
    """A 2 x 3 array that every type can hold, with negative values where it has them."""
    if dtype == "string":
        return np.array([[b"", b"a\0", b"\xff"], [b"x" * 200, "é".encode(), b"end"]], object)
    values = np.array([[0, 1, 2], [3, 1, 0]] if "uint" in dtype else [[0, 1, -2], [-1, 1, 0]])
    array_type = getattr(ml_dtypes, dtype) if dtype in NARROW else dtype.removeprefix("q")
    return (values * (1 + 2j) if "complex" in dtype else values).astype(array_type)


def tf_sample(tf, dtype):
    if dtype in QUANTIZED:
        return tf.bitcast(sample(dtype), tf.as_dtype(dtype))
    return tf.constant(sample(dtype), tf.as_dtype(dtype))


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tolist() == expected.tolist() if actual.dtype == object else actual.tobytes() == expected.tobytes()


def assert_all_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, value in expected.items():
        assert_same(actual[name], value)


def shard_of(prefix, number=0, count=1):
    return Path(f"{prefix}.data-{number:05d}-of-{count:05d}")


def flip_bit(path, byte):
    data = bytearray(Path(path).read_bytes())
    data[byte] ^= 4
    Path(path).write_bytes(data)
