"""Differentiation, vectorising, control flow and random numbers on a GPU, against the CPU."""

import numpy as np
import pytest

from tests.runtime.devices.cuda.helpers import CALLS, GPU, NEEDS_GPU
from tests.runtime.ops.table import assert_same, normal
from tfio import runtime as rt

pytestmark = [*NEEDS_GPU, pytest.mark.filterwarnings("error:.*runs unoptimised")]


def loss(x):
    return rt.reduce_sum(rt.nn.softmax(rt.tanh(x @ rt.transpose(x))) ** 2)


def slope(x):
    with rt.GradientTape() as tape:
        tape.watch(x)
        y = loss(x)
    return tape.gradient(y, x)


def hessian(x):
    with rt.GradientTape() as tape:
        tape.watch(x)
        y = slope(x)
    return tape.jacobian(y, x)


def forward_over_reverse(x):
    with rt.autodiff.ForwardAccumulator(x, rt.ones_like(x)) as accumulator:
        y = slope(x)
    return accumulator.jvp(y)


def slopes_by_example(x):
    return rt.vectorized_map(slope, rt.stack([x, 2 * x, x + 1]))


def loop_on_a_value(x):
    return rt.while_loop(lambda y: rt.reduce_sum(y * y) < 1000, lambda y: (y + rt.tanh(y),), (x,))[0]


def branch_on_a_value(x):
    return rt.cond(x[0, 0] > 0, lambda: slope(x), lambda: -x)


def slope_of_a_scan(x):
    with rt.GradientTape() as tape:
        tape.watch(x)
        y = rt.scan(lambda state, row: rt.tanh(state * row + 1), x)
    return tape.gradient(y, x)


def through_strings(x):
    return x * rt.raw_ops.StringToNumber(rt.raw_ops.AsString(rt.argmax(x, 0)))


@pytest.mark.parametrize("wrap", [lambda function: function, rt.function], ids=["eager", "traced"])
@pytest.mark.parametrize(
    "function",
    [
        hessian,
        forward_over_reverse,
        slopes_by_example,
        loop_on_a_value,
        branch_on_a_value,
        slope_of_a_scan,
        through_strings,
    ],
)
def test_results_are_the_cpus(function, wrap):
    wrapped = wrap(function)
    for seed in range(CALLS):
        array = normal(3, 4, dtype="float32", seed=seed) / 2
        with rt.device(GPU):
            result = wrapped(rt.constant(array))
        assert result.backing_device == GPU.name
        assert_same([result], [function(rt.constant(array))], 1e-4)


def test_seeded_numbers_are_the_cpus_and_are_not_recorded():
    def draws(device):
        rt.random.set_seed(1)
        noisy = rt.function(lambda x: slope(x + rt.random.normal(x.shape)))
        with rt.device(device):
            return [noisy(rt.zeros([3, 4])) for _ in range(CALLS)]

    results = draws(GPU)
    assert_same(results, draws("CPU"), 1e-3)
    assert len({np.asarray(result).tobytes() for result in results}) == CALLS
