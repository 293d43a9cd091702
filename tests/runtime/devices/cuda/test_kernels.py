"""The tuned GPU kernels at realistic sizes and awkward layouts, against float64 on the CPU."""

import numpy as np
import pytest

from tests.runtime.devices.cuda.helpers import GPU, NEEDS_GPU, NEEDS_TUNING, error_of, on_gpu, precision
from tests.runtime.ops.table import normal
from tfio import runtime as rt

pytestmark = [*NEEDS_GPU, NEEDS_TUNING]
ops = rt.raw_ops

ERRORS = {"float64": 1e-13, "float32": 3e-6, "float16": 1e-3, "bfloat16": 8e-3}
each_float = pytest.mark.parametrize("dtype", ERRORS)


def assert_accurate(function, shapes, dtype):
    arrays = [normal(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    expected = function(*[rt.constant(array.astype(np.float64)) for array in arrays])
    result = function(*map(on_gpu, arrays))
    assert (result.dtype.name, result.backing_device) == (dtype, GPU.name)
    assert error_of(result, expected) < ERRORS[dtype]


@each_float
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a @ b, [(130, 67), (67, 33)]),
        (lambda a, b: a @ b, [(1, 4096), (4096, 1)]),
        (lambda a, b: a @ b, [(5, 1), (1, 7)]),
        (lambda a, b: ops.MatMul(a, b, transpose_a=True, transpose_b=True), [(64, 128), (32, 64)]),
        (lambda a, b: a[1:, 1:] @ b[::-1, ::2], [(33, 65), (64, 64)]),
        (lambda a, b: a[:, :32] @ b[:, 8:], [(33, 64), (32, 64)]),
        (lambda a, b: a @ b, [(3, 5, 16, 8), (8, 24)]),
        (lambda a, b: a @ b, [(16, 8), (3, 8, 24)]),
        (lambda a, b: a @ b, [(3, 1, 7, 9), (5, 9, 3)]),
        (lambda a, b: ops.BatchMatMulV2(a, b, adj_x=True, adj_y=True), [(2, 3, 16, 8), (2, 3, 24, 16)]),
        (lambda a, b: ops.BroadcastTo(a, [8, 16]) @ b, [(16,), (16, 8)]),
    ],
)
def test_products(function, shapes, dtype):
    assert_accurate(function, shapes, dtype)


@each_float
@pytest.mark.parametrize(
    ("name", "shape", "filter_shape", "attrs"),
    [
        ("Conv2D", (2, 14, 14, 32), (3, 3, 32, 64), {}),
        ("Conv2D", (2, 14, 16, 3), (7, 5, 3, 8), {"strides": (1, 2, 2, 1)}),
        ("Conv2D", (2, 14, 15, 32), (1, 1, 32, 16), {"strides": (1, 2, 2, 1)}),
        ("Conv2D", (2, 16, 9, 9), (2, 3, 4, 8), {"data_format": "NCHW", "dilations": (1, 1, 2, 3)}),
        ("Conv2D", (1, 9, 9, 8), (3, 3, 8, 8), {"padding": "EXPLICIT", "explicit_paddings": (0, 0, 3, 1, 0, 2, 0, 0)}),
        ("DepthwiseConv2dNative", (2, 14, 14, 16), (3, 3, 16, 1), {"strides": (1, 2, 2, 1)}),
        ("DepthwiseConv2dNative", (2, 14, 14, 5), (3, 3, 5, 2), {"padding": "VALID"}),
        ("Conv3D", (2, 6, 7, 8, 8), (3, 2, 3, 8, 16), {}),
    ],
)
def test_convolutions_and_their_gradients(name, shape, filter_shape, attrs, dtype):
    attrs = {"strides": [1] * len(shape), "padding": "SAME"} | attrs

    def results(x, filter, dy):
        with rt.GradientTape() as tape:
            tape.watch([x, filter])
            y = rt.get_op(name)(x, filter, **attrs)
        return y, *tape.gradient(y, [x, filter], dy)

    output_shape = rt.get_op(name)(np.zeros(shape), np.zeros(filter_shape), **attrs).shape
    for index in range(3):
        assert_accurate(lambda *xs: results(*xs)[index], [shape, filter_shape, output_shape], dtype)  # noqa: B023


@each_float
@pytest.mark.parametrize("columns", [1, 7, 128, 1000, 1025, 5000, 32768, 50257])
def test_softmax(columns, dtype):
    assert_accurate(ops.Softmax, [(5, columns)], dtype)


@each_float
@pytest.mark.parametrize("name", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize(("channels", "padding"), [(16, "SAME"), (3, "VALID")])
def test_pooling(name, channels, padding, dtype):
    attrs = {"ksize": (1, 3, 4, 1), "strides": (1, 2, 3, 1), "padding": padding}
    assert_accurate(lambda x: rt.get_op(name)(x, **attrs), [(2, 14, 17, channels)], dtype)


@pytest.mark.parametrize("way", ["at_once", "in_steps"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("leading", "queries", "keys", "depths", "masked"),
    [
        ((2, 3), 70, 130, (64, 64), True),
        ((), 1, 1, (8, 8), False),
        ((3,), 17, 2000, (24, 40), False),
        ((2, 1, 2), 9, 70, (128, 128), True),
    ],
)
def test_attention(leading, queries, keys, depths, masked, dtype, way):
    from tfio.runtime.devices.cuda import attention

    shapes = (queries, depths[0]), (keys, depths[0]), (keys, depths[1])
    arrays = [normal(rows, *leading, depth, dtype=dtype, seed=seed) for seed, (rows, depth) in enumerate(shapes)]
    mask = np.tril(np.full((queries, keys), -np.inf, np.float32), keys - queries - 1)  # all of the first tile, too
    q, k, v = (np.moveaxis(x, 0, -2).astype(np.float64) for x in arrays)
    expected = ops.Softmax(q @ k.swapaxes(-1, -2) / 8 + (mask if masked else 0)).numpy() @ v
    inputs = [GPU.xp.moveaxis(on_gpu(x).data, 0, -2) for x in arrays] + [on_gpu(mask).data] * masked
    assert error_of(getattr(attention, way)(*inputs, scale=1 / 8).get(), expected) < ERRORS[dtype]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a @ b, [(512, 512), (512, 512)]),
        (lambda x, w: ops.Conv2D(x, w, strides=[1] * 4, padding="SAME"), [(4, 28, 28, 64), (3, 3, 64, 64)]),
    ],
)
def test_tf32_is_used_only_when_chosen(function, shapes):
    arrays = [normal(*shape, dtype="float32", seed=seed) for seed, shape in enumerate(shapes)]
    expected = function(*[rt.constant(array.astype(np.float64)) for array in arrays])
    with precision("tf32"):
        assert 1e-5 < error_of(function(*map(on_gpu, arrays)), expected) < 1e-3
    assert error_of(function(*map(on_gpu, arrays)), expected) < ERRORS["float32"]
