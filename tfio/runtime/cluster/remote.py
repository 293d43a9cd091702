"""Devices on other machines, as the client sees them."""

from __future__ import annotations

import collections
import itertools
import pickle
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import AbortedError, InvalidArgumentError
from tfio.runtime.cluster import worker
from tfio.runtime.cluster.jobs import portable
from tfio.runtime.cluster.transport import require_alive, result_from
from tfio.runtime.core import Graph, Op, Spec, Tensor, ops
from tfio.runtime.core.deadline import seconds_left
from tfio.runtime.core.device import CPU, Device
from tfio.runtime.core.signature import Attrs
from tfio.runtime.core.tensor import EagerTensor

_SCATTER_BYTES = 1 << 20  # larger inputs travel as data, not inside a task's description


class Task:
    """One worker, and what this client keeps on it."""

    def __init__(self, client: Any, address: str, name: str, keep_alive: float) -> None:
        self.client = client
        self.address = address
        self.name = name
        self.lease = worker.Lease(uuid.uuid4().hex, keep_alive)
        self.closed = False
        self.released: collections.deque[int] = collections.deque()  # told to the worker with the next request
        self._graphs: weakref.WeakKeyDictionary[Graph, int] = weakref.WeakKeyDictionary()
        self._graph_numbers = itertools.count(-1, -1)  # the worker numbers tensors upwards

    def submit(self, function: Any, *args: Any) -> Any:
        if self.closed:
            raise AbortedError(f"this tensor was on {self.name} before its cluster was reset or closed, and is gone")
        return self.client.submit(function, *args, workers=[self.address], pure=False)

    def result(self, future: Any, others: Sequence[Task] = ()) -> Any:
        value = result_from(self.client, future, {task.address: task.name for task in (self, *others)})
        if isinstance(value, Exception):
            raise value
        return value

    def request(self, device: str, work: Any, inputs: Sequence[EagerTensor]) -> list[tuple[int, Spec]]:
        """Apply an op or run a graph, in one message. Inputs on other workers come straight from them."""
        graph = None
        if isinstance(work, Graph):
            if work not in self._graphs:
                graph = work
                self._graphs[work] = next(self._graph_numbers)
                weakref.finalize(work, self.released.append, self._graphs[work])
            number = self._graphs[work]
        attachments: list[Any] = []
        encoded = [self._encode(x, attachments) for x in inputs]
        others = [x.data.task for x in inputs if isinstance(x.data, Held)]

        def send(graph: Graph | None) -> list[tuple[int, Spec]]:
            released = [self.released.popleft() for _ in range(len(self.released))]
            what = number if isinstance(work, Graph) else work
            message = worker.Request(self.lease, device, what, encoded, graph, released, seconds_left())
            return self.result(self.submit(worker.serve, pickle.dumps(message), *attachments), others)

        try:
            return send(graph)
        except worker.UnknownGraph:
            return send(work)

    def _encode(self, tensor: EagerTensor, attachments: list[Any]) -> Any:
        held = tensor.data if isinstance(tensor.data, Held) else None
        if held and held.task is self:
            return held.number
        if tensor.dtype is dtypes.resource:
            raise InvalidArgumentError(f"a variable or table on {tensor.device} cannot be moved to {self.name}")
        if held and held.value is None and held.task.client is self.client:
            attachments.append(held.task.submit(worker.read, held.task.lease, held.number))
            return None, tensor.dtype
        array = tensor._read()
        if array.nbytes < _SCATTER_BYTES:
            return array, tensor.dtype
        require_alive(self.client, {self.address: self.name})
        attachments.extend(self.client.scatter([array], workers=[self.address], hash=False))
        return None, tensor.dtype


class Held:
    """A tensor on a worker, which frees it once nothing here refers to it."""

    def __init__(self, task: Task, number: int, spec: Spec) -> None:
        self.task = task
        self.number = number
        self.shape = spec.shape
        self.value = spec.value

    def __del__(self) -> None:
        self.task.released.append(self.number)


class RemoteDevice(Device):
    """One of a worker's devices. Each op or graph is one round trip, so errors and shapes are known at once."""

    def __init__(self, task: Task, local_name: str) -> None:
        super().__init__(f"{task.name}/device:{local_name}")
        self.task = task
        self._local_name = local_name

    def copy_in(self, array: np.ndarray, dtype: DType) -> EagerTensor:
        return self.execute(ops.Identity, [CPU.wrap(array, dtype)], {})[0]

    def copy_out(self, tensor: EagerTensor) -> np.ndarray:
        held: Held = tensor.data
        if tensor.dtype is dtypes.resource:
            raise InvalidArgumentError(f"a variable or table cannot be moved from {self.name}")
        if held.value is not None:
            return held.value
        return self.task.result(self.task.submit(worker.read, self.task.lease, held.number))

    def adopt(self, tensor: EagerTensor) -> EagerTensor:
        return tensor  # it travels with the request that needs it

    def has_kernel(self, op: Op) -> bool:
        """Calls and control flow are left to unfold here, so that their graphs are sent only once, by `run`."""
        return not any("func" in attribute.kind for attribute in op.attributes.values())

    def execute(self, op: Op, inputs: Sequence[EagerTensor], attrs: Attrs) -> Sequence[EagerTensor]:
        return self._request((op, attrs), inputs)

    def run(self, graph: Graph, inputs: Sequence[Any]) -> Sequence[Tensor]:
        if graph.captures:  # they are among the inputs, and must not be pickled with the graph
            graph = graph.cache.get("open") or graph.cache.setdefault("open", graph.without_captures())
        return self._request(graph, inputs)

    def call(self, function: Callable[[Device], Sequence[Tensor]]) -> list[EagerTensor]:
        """The tensors that `function` makes when the worker calls it with its own device. It may use storage."""
        task = self.task
        return self._tensors(task.result(task.submit(*portable(worker.call, task.lease, self._local_name, function))))

    def _request(self, work: Any, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        return self._tensors(self.task.request(self._local_name, work, inputs))

    def _tensors(self, described: list[tuple[int, Spec]]) -> list[EagerTensor]:
        outputs = []
        for number, spec in described:
            outputs.append(self.wrap(Held(self.task, number, spec), spec.dtype))
            outputs[-1].content = spec.content
        return outputs

    def summarize(self, tensor: EagerTensor) -> str:
        return "not fetched" if tensor.data.value is None else super().summarize(tensor)
