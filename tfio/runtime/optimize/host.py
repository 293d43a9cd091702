"""Plans for the CPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfio.runtime.core.device import CPU
from tfio.runtime.core.graph import Node
from tfio.runtime.optimize.backend import Backend, Kernel
from tfio.runtime.optimize.planner import Planner


class NumpyBackend(Backend):
    """Calls each op's own kernel directly, with types checked once."""

    def kernel(self, node: Node) -> Kernel:
        op, attrs = node.op, node.attrs
        if not self.device.has_kernel(op):
            return super().kernel(node)
        function: Any = op.device_kernels.get("CPU", op.default_kernel)
        types = [y.dtype.numpy for y in node.outputs]
        if len(op.outputs) == 1 and not any(arg.is_list for arg in op.inputs + op.outputs):
            (dtype,) = types
            return lambda *inputs: (np.asarray(function(np, *inputs, **attrs), dtype),)
        return lambda *inputs: list(map(np.asarray, op.call_rule(function, inputs, attrs, np), types))


def host_planner() -> Planner:
    return Planner(NumpyBackend(CPU))
