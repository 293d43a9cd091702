import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from tfio import dtypes
from tfio.errors import DataLossError, ResourceExhaustedError
from tfio.proto.framework import TensorProto
from tfio.proto.tensors import from_array, to_array


def proto(dtype, shape, **fields):
    return TensorProto(dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": n} for n in shape]}, **fields)


@pytest.mark.parametrize(
    ("dtype", "fields", "expected"),
    [
        (dtypes.int8, {"int_val": [1, -2]}, [1, -2, -2, -2]),
        (dtypes.int8, {"int_val": [1, 2, 3, 4, 5]}, [1, 2, 3, 4]),
        (dtypes.float32, {}, [0, 0, 0, 0]),
        (dtypes.complex64, {"scomplex_val": [1, 2]}, [1 + 2j] * 4),
        (dtypes.float16, {"half_val": [0x3C00]}, [1.0] * 4),
        (dtypes.bfloat16, {"half_val": [0xBF80]}, [-1.0] * 4),
        (dtypes.string, {}, [b""] * 4),
        (dtypes.string, {"string_val": [b"a\0", b"b"]}, [b"a\0", b"b", b"b", b"b"]),
        (dtypes.string, {"tensor_content": b"\x01\x00\x02\x00abc"}, [b"a", b"", b"bc", b""]),
    ],
)
def test_values_fill_the_shape(dtype, fields, expected):
    array = to_array(proto(dtype, [4], **fields))
    assert (array.dtype, array.tolist()) == (dtype.numpy, expected)


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (proto(dtypes.float32, [1 << 40], float_val=[1]), ResourceExhaustedError),
        (proto(dtypes.float32, [-1]), DataLossError),
        (proto(dtypes.float32, [2], tensor_content=b"1234"), DataLossError),
        (proto(dtypes.string, [2], tensor_content=b"\x01\x05ab"), DataLossError),
    ],
)
def test_lying_constants_are_refused(message, error):
    with pytest.raises(error):
        to_array(message)


@given(arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_round_trip(array):
    np.testing.assert_array_equal(to_array(from_array(array.T)), array.T)


@pytest.mark.parametrize("dtype", [t for t in dtypes.ALL if t.size and not t.is_quantized], ids=str)
def test_reads_what_tensorflow_writes(tf, dtype):
    assert tf.as_dtype(dtype.as_datatype_enum).name == dtype.name
    for values in ([1], [1, 0, 1]):
        array = np.array(values).astype(dtype.numpy)
        written = tf.make_tensor_proto(array)
        assert to_array(TensorProto.FromString(written.SerializeToString())).tobytes() == array.tobytes()
