"""Every op under each handler: the tape, forward mode, vectorising and tracing."""

import numpy as np

from tests.runtime.ops.table import TensorFlowOps, assert_same, each_case, gradients, inexact, is_inexact, like
from tfio import runtime as rt


def dot(left, right):
    pairs = zip(left, right, strict=True)
    return sum(np.vdot(*(np.asarray(x).astype(np.complex128) for x in pair)).real for pair in pairs)


def slope(function, arrays, directions, outputs):
    """The central difference of a number as the floating inputs move along `directions`."""
    step = 1e-6 if is_double([*arrays, *outputs]) else 2.0**-9

    def at(sign):
        rest = iter(directions)
        return function(
            [rt.constant(x + sign * step * next(rest), x.dtype) if is_inexact(x) else rt.constant(x) for x in arrays]
        )

    return (at(1) - at(-1)) / (2 * step)


def is_double(arrays):
    return all(x.dtype in (np.float64, np.complex128) for x in inexact(arrays))


def can_difference(arrays):
    """Finite differences mean nothing in 16 bits, or at an infinity."""
    return all(x.dtype.itemsize >= 4 and np.isfinite(x).all() for x in inexact(arrays))


def assert_near(actual, expected, case, outputs=()):
    tolerance = max(1e-5 if is_double([*case.arrays, *outputs]) else 2e-2, case.tolerance or 0)
    assert abs(actual - expected) <= tolerance * max(abs(expected), 1)


def smooth_cases(check):
    return each_case(check, derivative=True, where=lambda case: can_difference(case.arrays))


@smooth_cases("gradient")
def test_gradient_matches_finite_differences(case):
    tensors = [rt.constant(x) for x in case.arrays]
    outputs = inexact(case(*tensors))
    weights, directions = like(outputs, 100), like(inexact(tensors), 200)
    expected = slope(lambda xs: dot(weights, inexact(case(*xs))), case.arrays, directions, outputs)
    assert_near(dot(gradients(case, tensors), directions), expected, case, outputs)


@smooth_cases("second_order")
def test_second_derivative_matches_finite_differences(case):
    tensors = [rt.constant(x) for x in case.arrays]
    weights, directions = like(inexact(tensors), 300), like(inexact(tensors), 200)
    with rt.GradientTape() as tape:
        tape.watch(tensors)
        first = gradients(case, tensors)
    second = tape.gradient(first, inexact(tensors), weights, unconnected_gradients="zero")
    expected = slope(lambda xs: dot(weights, gradients(case, xs)), case.arrays, directions, case(*tensors))
    assert_near(dot(second, directions), expected, case, case(*tensors))


@smooth_cases("forward")
def test_forward_mode_agrees_with_the_tape(case):
    tensors = [rt.constant(x) for x in case.arrays]
    directions = like(inexact(tensors), 200)
    with rt.autodiff.ForwardAccumulator(inexact(tensors), directions) as accumulator:
        outputs = inexact(case(*tensors))
    tangents = accumulator.jvp(outputs, unconnected_gradients="zero")
    assert_near(dot(like(outputs, 100), tangents), dot(gradients(case, tensors), directions), case, outputs)


@each_case("tf_gradient", derivative=True)
def test_gradient_is_tensorflows(tf, case):
    expected = gradients(case, [tf.constant(x) for x in case.arrays], tf, TensorFlowOps(tf))
    assert_same(gradients(case, [rt.constant(x) for x in case.arrays]), expected, case.tolerance)


@each_case("gradient", derivative=True)
def test_gradient_traces_with_unknown_sizes(case):
    tensors = [rt.constant(x) for x in case.arrays]
    weights = like(inexact(case(*tensors)), 100)
    specs = [rt.TensorSpec([None] * x.ndim if is_inexact(x) else x.shape, x.dtype) for x in tensors]
    traced = rt.function(lambda *xs: gradients(case, xs, weights=weights), specs)
    assert_same(traced(*tensors), gradients(case, tensors), case.tolerance)


@each_case("vectorized", where=lambda case: case.arrays)
def test_vectorized_map_matches_a_loop(case):
    scales = (1, 0.9375, 0.875)
    examples = [[np.asarray(x * scale, x.dtype) if is_inexact(x) else x for x in case.arrays] for scale in scales]
    everything = range(len(case.arrays))
    for mapped in {tuple(everything), (0,), (everything[-1],)}:

        def run(chosen, mapped=mapped):
            given = dict(zip(mapped, chosen, strict=True))
            return case(*[rt.convert_to_tensor(given.get(index, case.arrays[index])) for index in everything])

        results = [run([example[index] for index in mapped]) for example in examples]
        expected = [rt.raw_ops.Pack(list(column)) for column in zip(*results, strict=True)]
        stacks = [np.stack([example[index] for example in examples]) for index in mapped]
        assert_same(rt.vectorized_map(run, stacks), expected, case.tolerance)
