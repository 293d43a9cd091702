"""A device that runs each op on several others."""

from __future__ import annotations

import contextvars
import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError, UnimplementedError
from tfio.runtime.core import Array, Graph, Op, Spec, Tensor, op, ops, placement
from tfio.runtime.core.device import Device
from tfio.runtime.core.dispatch import EAGER, apply, using
from tfio.runtime.core.signature import Attrs
from tfio.runtime.core.spec import common_shape
from tfio.runtime.core.tensor import EagerTensor

_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "max": "Max", "min": "Min", "prod": "Prod"}
_indices = itertools.count()


class ParallelDevice(Device):
    """Runs each op once on each of its components. Each of its tensors has a value on each, and may differ in shape.

    Variables made on it are mirrored: they start equal, and stay so if they are updated with all-reduced values. Plain
    tensors are broadcast as they are used.
    """

    def __init__(self, components: Sequence[str | Device]) -> None:
        super().__init__(f"PARALLEL:{next(_indices)}")
        self.components = [placement.resolve(component) for component in components]
        if not self.components or any(isinstance(device, ParallelDevice) for device in self.components):
            raise InvalidArgumentError("a parallel device needs one or more components, none of them parallel itself")
        placement.register_device(self)

    def pack(self, tensors: Sequence[Any]) -> Tensor:
        """One parallel tensor, from a value for each component."""
        if len(tensors) != len(self.components):
            raise InvalidArgumentError(f"{self.name} has {len(self.components)} components, not {len(tensors)}")
        with placement.device(self):
            return _Replicate(tensors, device=self.name)

    def unpack(self, tensor: Any) -> list[Tensor]:
        """A parallel tensor's value on each component."""
        with placement.device(self):
            return _Components(tensor, count=len(self.components), device=self.name)

    def all_reduce(self, tensor: Any, reduction: str = "sum") -> Tensor:
        """The "sum", "mean", "max", "min" or "prod" of the components' values, on each of them."""
        if reduction not in _REDUCTIONS:
            raise InvalidArgumentError(f"the reduction is one of {', '.join(_REDUCTIONS)}, not {reduction!r}")
        return self._combine(tensor, lambda values: getattr(ops, _REDUCTIONS[reduction])(ops.Pack(values), 0))

    def all_gather(self, tensor: Any, axis: int = 0) -> Tensor:
        """The components' values joined along an axis, on each of them."""
        return self._combine(tensor, lambda values: ops.ConcatV2(values, axis))

    def broadcast(self, tensor: Any, source: int = 0) -> Tensor:
        """One component's value, on each of them."""
        return self.pack([self.unpack(tensor)[source]] * len(self.components))

    def _combine(self, tensor: Any, combine: Callable[[list[Tensor]], Tensor]) -> Tensor:
        values = self.unpack(tensor)
        with placement.device(self.components[0]):
            result = combine(values)
        return self.pack([result] * len(self.components))

    def copy_in(self, array: np.ndarray, dtype: DType) -> EagerTensor:
        return self._join([device.copy_in(array, dtype) for device in self.components])

    def copy_out(self, tensor: EagerTensor) -> np.ndarray:
        first, *others = (value._read() for value in tensor.data)
        if not all(np.array_equal(first, other, equal_nan=tensor.dtype.is_floating) for other in others):
            raise UnimplementedError(f"the components of a tensor on {self.name} differ; unpack or all_reduce it")
        return first

    def adopt(self, tensor: EagerTensor) -> EagerTensor:
        """Nothing is copied yet: each component takes the value when it needs it."""
        if tensor.owner is self:
            return tensor
        if tensor.dtype is dtypes.resource:
            raise InvalidArgumentError(f"a variable on {tensor.device} cannot be used as a mirrored one")
        return self._join([tensor] * len(self.components))

    def execute(self, op: Op, inputs: Sequence[EagerTensor], attrs: Attrs) -> Sequence[EagerTensor]:
        if self.type in op.device_kernels:
            op.output_types(inputs, attrs)
            return op.call_rule(op.device_kernels[self.type], inputs, attrs, self)
        return self._on_each(lambda values: apply(op, values, attrs), inputs, map)

    def run(self, graph: Graph, inputs: Sequence[Any]) -> Sequence[Tensor]:
        """The components run the graph at the same time, and may take different branches."""
        with ThreadPoolExecutor(len(self.components), "tfio-parallel") as pool:
            return self._on_each(lambda values: EAGER.run(graph, values), list(map(self.adopt, inputs)), pool.map)

    def _on_each(self, function: Callable[..., Any], inputs: Sequence[EagerTensor], mapper: Any) -> list[EagerTensor]:
        def run(index: int) -> Sequence[EagerTensor]:
            with placement.device(self.components[index]), using(EAGER):
                return function([x.data[index] for x in inputs])

        contexts = [contextvars.copy_context() for _ in self.components]  # so that a time-out reaches the threads
        results = list(mapper(lambda index: contexts[index].run(run, index), range(len(self.components))))
        return [self._join(values) for values in zip(*results, strict=True)]

    def _join(self, values: Sequence[EagerTensor]) -> EagerTensor:
        shape = functools.reduce(common_shape, [value.shape for value in values])
        return EagerTensor(tuple(values), values[0].dtype, shape, self)

    def summarize(self, tensor: EagerTensor) -> str:
        return " | ".join(value.owner.summarize(value) for value in tensor.data)


def _parallel(name: str) -> Any:
    return placement.resolve(name)


@op("inputs: N*T -> output: T", crosses_devices=True)
def _Replicate(inputs: list[Array], *, device: str) -> Array:
    """A parallel tensor with one input on each component."""
    raise InvalidArgumentError(f"this op runs only on {device}")


@_Replicate.kernel("PARALLEL")
def _replicate(parallel: ParallelDevice, inputs: list[EagerTensor], *, device: str) -> EagerTensor:
    pairs = enumerate(zip(parallel.components, inputs, strict=True))
    return parallel._join([_moved(x.data[index], component) for index, (component, x) in pairs])


_Replicate.shape(lambda inputs, *, device: functools.reduce(Spec.widened, inputs).without_value())
_Replicate.grad(lambda dy, y, inputs, *, device: _parallel(device).unpack(dy))


@op("input: T -> outputs: count*T", crosses_devices=True)
def _Components(input: Array, *, count: int, device: str) -> list[Array]:
    """A parallel tensor's value on each component."""
    raise InvalidArgumentError(f"this op runs only on {device}")


@_Components.kernel("PARALLEL")
def _components(parallel: ParallelDevice, input: EagerTensor, *, count: int, device: str) -> list[EagerTensor]:
    return list(map(_moved, input.data, parallel.components))


_Components.shape(lambda input, *, count, device: [input.without_value()] * count)
_Components.grad(lambda dy, y, input, *, count, device: _parallel(device).pack(dy))


def _moved(tensor: EagerTensor, device: Device) -> EagerTensor:
    with placement.device(device):
        return ops.Identity(tensor)
