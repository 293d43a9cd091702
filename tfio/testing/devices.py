"""What every device must do."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from tfio import runtime as rt
from tfio.errors import InvalidArgumentError


class DeviceSuite:
    """Subclass this as `TestSomething`, with a pytest fixture `device` that gives a registered device."""

    @pytest.mark.parametrize(
        "array",
        [np.float32(2), np.arange(6).reshape(2, 3).T, np.zeros((0, 2)), np.array([True]), np.array([b"a\0"], object)],
        ids=["scalar", "transposed", "empty", "bool", "string"],
    )
    def test_values_survive_copying_in_and_out(self, device: rt.Device, array: Any) -> None:
        with rt.device(device.name):
            tensor: Any = rt.constant(array)
        assert (tensor.device, tensor.dtype, tensor.shape) == (device.name, rt.as_dtype(array.dtype), array.shape)
        np.testing.assert_array_equal(np.asarray(tensor), array, strict=True)
        np.testing.assert_array_equal(np.asarray(copy.copy(tensor)), array)

    def test_ops_run_in_its_scope_and_follow_its_tensors(self, device: rt.Device) -> None:
        outside = rt.constant([1.0, 2.0])
        with rt.device(device.name):
            inside: Any = outside * 2
        after = inside + outside
        with rt.device("/job:localhost/replica:0/task:0/device:CPU:0"):
            back = after - 1
        assert (inside.device, after.device, back.device) == (device.name, device.name, outside.device)  # type: ignore[attr-defined]
        assert back.numpy().tolist() == [2, 5]

    def test_ops_take_lists_and_attributes_and_give_new_tensors(self, device: rt.Device) -> None:
        with rt.device(device.name):
            x = rt.constant([[1, 2], [3, 4]])
            columns = rt.raw_ops.Unpack(rt.raw_ops.ConcatV2([x, x], 0), num=2, axis=1)
            assert rt.raw_ops.Identity(x) is not x
        assert [column.numpy().tolist() for column in columns] == [[1, 3, 1, 3], [2, 4, 2, 4]]

    def test_bad_inputs_are_tfio_errors(self, device: rt.Device) -> None:
        with rt.device(device.name), pytest.raises(InvalidArgumentError, match="MatMul"):
            rt.raw_ops.MatMul(np.ones((2, 3)), np.ones((2, 3))).numpy()

    def test_variables_stay_on_it(self, device: rt.Device) -> None:
        with rt.device(device.name):
            variable = rt.Variable([1.0, 2.0])
        before = variable.read_value()
        variable.assign_add([1, 1])
        assert variable.device == device.name
        assert (before.numpy().tolist(), variable.numpy().tolist()) == ([1, 2], [2, 3])

    @pytest.mark.parametrize("wrap", [lambda function: function, rt.function], ids=["eager", "traced"])
    def test_loops_and_gradients(self, device: rt.Device, wrap: Callable[..., Any]) -> None:
        def cube_and_slope() -> Any:
            with rt.GradientTape() as tape:
                _, y = rt.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (0, 1.0))
            return y, tape.gradient(y, x)

        with rt.device(device.name):
            x = rt.Variable(2.0)
            results = wrap(cube_and_slope)()
        assert [(float(result), result.device) for result in results] == [(8, device.name), (12, device.name)]
