"""Every op on a GPU, against the CPU: values, gradients and refusals."""

import logging

import pytest

from tests.runtime.devices.cuda.helpers import GPU, NEEDS_GPU, on_gpu
from tests.runtime.ops.table import assert_same, each_case
from tests.runtime.ops.test_transforms import gradients
from tfio import runtime as rt
from tfio.errors import OpError

pytestmark = NEEDS_GPU


@each_case("gpu")
def test_values_are_the_cpus(case, caplog):
    expected = case(*map(rt.constant, case.arrays))
    tensors = [on_gpu(array) for array in case.arrays]
    with rt.device(GPU), caplog.at_level(logging.INFO, "tfio.runtime.devices.cuda"):
        results = case(*tensors)
    assert_same(results, expected, case.tolerance)
    assert_same(tensors, case.arrays)  # kernels must leave their inputs alone
    assert {result.device for result in results} <= {GPU.name}
    assert not caplog.messages


@each_case("gpu", derivative=True)
def test_gradients_are_the_cpus(case):
    expected = gradients(case, [rt.constant(array) for array in case.arrays])
    with rt.device(GPU):
        assert_same(gradients(case, [on_gpu(array) for array in case.arrays]), expected, case.tolerance)


@each_case("gpu", refused=True)
def test_refusals_are_the_cpus(case):
    with pytest.raises(OpError) as expected:
        case(*map(rt.constant, case.arrays))
    with rt.device(GPU), pytest.raises(expected.type):
        case(*map(on_gpu, case.arrays))
