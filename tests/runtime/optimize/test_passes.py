"""What each pass does to the graphs that it is meant for, and what it leaves alone."""

import functools

import numpy as np
import pytest

from tests.runtime.optimize.support import assert_agree, const, noise, op_counts, ops, optimized, replayed, traced
from tfio import runtime as rt
from tfio.runtime.optimize import Optimizer, rewrite

UNFUSED = Optimizer().without("fuse_elementwise")
ONES = (1, 1, 1, 1)


def test_calls_and_decided_branches_are_inlined():
    inner = rt.function(lambda x: ops.Tanh(ops.Identity(x)))

    def model(x):
        return rt.cond(ops.Shape(x)[0] > 1, lambda: inner(x), lambda: ops.Exp(x))

    assert optimized(model, noise(3), optimizer=UNFUSED) == {"Tanh": 1}


def test_shapes_and_constants_are_folded():
    def model(x):
        return ops.Reshape(x, [ops.Shape(x)[0] * 2, -1]) + ops.Exp(const(noise(2000, 1)))[:6]

    assert optimized(model, noise(3, 4), optimizer=UNFUSED) == {"Reshape": 1, "AddV2": 1}


def test_a_large_fill_is_not_folded():
    assert optimized(lambda x: ops.Fill([2000, 1000], const(1.0)), noise(1)) == {"Fill": 1}


def test_duplicates_are_merged_but_zeros_keep_their_signs():
    def model(x):
        return ops.Sin(x) + ops.Sin(x), x / const(0.0), x / const(-0.0)

    assert optimized(model, noise(3), optimizer=UNFUSED) == {"Sin": 1, "AddV2": 1, "RealDiv": 2}


def test_reads_are_merged_only_between_writes():
    variable = rt.Variable(1.0)

    def model():
        first = variable + variable
        variable.assign_add(1.0)
        return first, variable.read_value()

    graph, inputs = traced(model)
    better, _ = Optimizer()(graph)
    assert op_counts(better)["ReadVariableOp"] == 2
    assert [float(y) for y in replayed(better, inputs)] == [2.0, 2.0]


def test_neutral_ops_go_but_those_that_touch_special_values_stay():
    def neutral(x):
        x = ops.Transpose(ops.Transpose(x, [1, 0]), [1, 0])
        return ops.Neg(-ops.Squeeze(ops.ExpandDims(x * const(1.0) - const(0.0), 0)))

    assert optimized(neutral, noise(3, 4)) == {}
    special = np.float32([-0.0, np.inf, np.nan])
    left = optimized(lambda x: (const(1.0) / (x + const(0.0)), x * const(0.0)), special, optimizer=UNFUSED)
    assert left == {"AddV2": 1, "RealDiv": 1, "Mul": 1}


def test_a_neutral_operand_that_broadcasts_stays():
    assert optimized(lambda x: x * const(np.ones((2, 3), np.float32)), noise(3), optimizer=UNFUSED) == {"Mul": 1}


def test_rounding_by_a_large_constant_is_not_cancelled():
    graph, inputs = traced(lambda x: x + const(2.0**23) - const(2.0**23), np.float32([1.25, 2.75]))
    assert replayed(Optimizer()(graph)[0], inputs)[0].numpy().tolist() == [1.0, 3.0]


@pytest.mark.parametrize("convolve", ["Conv2D", "DepthwiseConv2dNative"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_padding_batch_norm_and_activation_join_the_convolution(convolve, padding):
    channels = 2 if convolve == "Conv2D" else 6
    scale, offset, mean, variance = (np.abs(noise(channels, seed=seed)) for seed in range(4))

    def model(x):
        x = ops.Pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]])
        x = getattr(ops, convolve)(x, const(noise(3, 2, 3, 2)), strides=(1, 2, 2, 1), padding=padding)
        x = ops.BiasAdd(x, const(noise(channels)))
        return ops.Relu6(ops.FusedBatchNormV3(x, *map(const, (scale, offset, mean, variance)), is_training=False)[0])

    graph, _ = traced(model, noise(2, 7, 6, 3))
    assert optimized(model, noise(2, 7, 6, 3)) == {"_Conv": 1}
    assert op_counts(Optimizer()(graph)[0].outputs[0].node.attrs["epilogue"]) == {"AddV2": 1, "Relu6": 1}


def test_a_product_with_two_users_is_computed_once():
    def model(x):
        y = x @ const(noise(4, 5))
        return y * const(noise(5)), ops.Relu(y)

    assert optimized(model, noise(3, 4)) == {"_MatMul": 1, "_Chain": 2}


def test_bias_residual_and_gelu_join_a_product_across_a_reshape():
    def model(x, residual):
        y = ops.Reshape(x @ const(noise(4, 6)), [5, 2, 3]) + const(noise(2, 3)) + residual
        return const(0.5) * y * ops.Erfc(-y * const(0.5**0.5))

    assert optimized(model, noise(5, 4), noise(5, 2, 3)) == {"_MatMul": 1, "Reshape": 2}


def mean(x):
    return ops.Mean(x, -1, keep_dims=True)


def keras3_layer_norm(x, scale, offset):
    centred = x - ops.StopGradient(mean(x))
    variance = ops.Maximum(mean(ops.Square(centred)) - ops.Square(mean(centred)), const(0.0))
    return (x - mean(x)) * (ops.Rsqrt(variance + const(1e-3)) * scale) + offset


def moments_layer_norm(x, scale, offset):
    factor = ops.Rsqrt(mean(ops.SquaredDifference(x, mean(x))) + const(1e-3)) * scale
    return x * factor + (offset - mean(x) * factor)


def textbook_layer_norm(x, scale, offset):
    return (x - mean(x)) / ops.Sqrt(mean(ops.Pow(x - mean(x), const(2.0))) + const(1e-3)) * scale + offset


def keras2_layer_norm(x, scale, offset):
    ones, zeros, none = (const(np.full(size, value, np.float32)) for size, value in ((3, 1), (3, 0), (0, 0)))
    y = ops.FusedBatchNormV3(ops.Reshape(x, [1, 3, 8, 1]), ones, zeros, none, none, data_format="NCHW", epsilon=1e-3)
    return ops.Reshape(y[0], [3, 8]) * scale + offset


@pytest.mark.parametrize("spelling", [keras3_layer_norm, moments_layer_norm, textbook_layer_norm, keras2_layer_norm])
def test_layer_norm_is_recognised(spelling):
    assert optimized(spelling, noise(3, 8), noise(8), noise(8, seed=1)) == {"_LayerNorm": 1}


def test_a_norm_over_another_axis_is_not_a_layer_norm():
    def model(x):
        centred = x - ops.Mean(x, 0, keep_dims=True)
        return centred * ops.Rsqrt(mean(ops.Square(centred)) + const(1e-3))

    assert "_LayerNorm" not in optimized(model, noise(8, 8))


def test_softmax_is_recognised():
    def model(x):
        exponentials = ops.Exp(x - ops.Max(x, 1, keep_dims=True))
        return exponentials / ops.Sum(exponentials, -1, keep_dims=True)

    assert optimized(model, noise(3, 8)) == {"Softmax": 1}


@pytest.mark.parametrize("masked", [False, True])
def test_attention_is_recognised(masked):
    def model(query, key, value, mask):
        scores = ops.Einsum([query, key], equation="BTNH,BSNH->BNTS") * const(0.5)
        return ops.Einsum([ops.Softmax(scores + mask if masked else scores), value], equation="BNTS,BSNH->BTNH")

    left = optimized(model, noise(2, 5, 3, 4), noise(2, 6, 3, 4), noise(2, 6, 3, 7), noise(2, 1, 1, 6))
    assert left == {"_Attention": 1, "Transpose": 4}


@pytest.mark.parametrize(
    ("equation", "a", "b", "is_product"),
    [
        ("abc,cde->abde", (2, 3, 4), (4, 5, 6), True),
        ("...b,bc->...c", (2, 3, 4), (4, 5), True),
        ("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5), True),
        ("a,b->ba", (2,), (3,), True),
        ("ab,bc->c", (2, 3), (3, 4), False),
        ("aa,ab->b", (3, 3), (3, 4), False),
        ("...a,...a->...", (2, 1, 3), (4, 3), False),
    ],
)
def test_plain_contractions_become_products(equation, a, b, is_product):
    left = optimized(lambda x, y: ops.Einsum([x, y], equation=equation), noise(*a), noise(*b))
    assert ("_MatMul" in left) == is_product


def recurrence(steps, weights, count):
    inputs = ops.TensorListFromTensor(steps, [4])

    def body(index, state, outputs):
        item = ops.TensorListGetItem(inputs, index, [4], element_dtype=rt.float32)
        state = ops.Tanh(state * ops.Exp(weights) + item)
        return index + 1, state, ops.TensorListSetItem(outputs, index, state)

    empty = ops.TensorListReserve([4], 5, element_dtype=rt.float32)
    outputs = rt.while_loop(lambda index, *_: index < count, body, (0, const(noise(4)), empty))[2]
    return ops.TensorListStack(outputs, [4], element_dtype=rt.float32)


def test_a_counted_loop_is_unrolled_and_its_lists_resolved():
    model, others = functools.partial(recurrence, count=5), Optimizer().without("recognize_scans")
    assert optimized(model, noise(5, 4), noise(4), optimizer=others) == {"Unpack": 1, "_Chain": 6, "Pack": 1}


def test_a_loop_along_lists_becomes_a_scan():
    assert optimized(functools.partial(recurrence, count=5), noise(5, 4), noise(4)) == {"_Scan": 1, "_Chain": 1}
    assert "_Scan" in optimized(functools.partial(recurrence, count=4), noise(5, 4), noise(4))


@pytest.mark.parametrize("count", [0, 3])
def test_invariants_leave_a_loop_that_stays(count):
    arrays = noise(5, 4), noise(4), np.int32(count)
    left = optimized(recurrence, *arrays, optimizer=UNFUSED)
    assert (left["While"], left["Exp"]) == (1, 1)


def test_what_may_fail_stays_in_a_loop_that_may_not_run():
    def model(count, divisor):
        return rt.while_loop(lambda i: i < count, lambda i: (i + 7 // divisor,), (0,))

    assert optimized(model, np.int32(0), np.int32(0)) == {"While": 1}


def test_users_add_disable_and_inspect_passes():
    def cosines(graph):
        return rewrite(graph, lambda node: ops.Cos(node.inputs[0] - np.pi / 2) if node.op is ops.Sin else None)

    graph, inputs = traced(ops.Sin, noise(3))
    better, reports = Optimizer().adding(cosines).without("fuse_elementwise")(graph)
    assert_agree(replayed(better, inputs), replayed(graph, inputs))
    (report,) = [report for report in reports if report.removed]
    assert (report.name, report.removed, report.added) == ("cosines", {"Sin": 1}, {"Const": 1, "Sub": 1, "Cos": 1})
    assert str(report).endswith("-1 Sin, +1 Const, +1 Sub, +1 Cos")
    with pytest.raises(KeyError, match="no pass named 'sines'"):
        Optimizer().without("sines")
