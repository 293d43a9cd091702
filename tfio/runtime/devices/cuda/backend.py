"""Plans on a GPU: fused kernels, tuned once, and launched as CUDA graphs."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from tfio import dtypes
from tfio.dtypes import DType, as_dtype
from tfio.runtime.core import Array, Graph, Tensor, ops
from tfio.runtime.core.device import CPU, Device
from tfio.runtime.core.graph import Node
from tfio.runtime.core.tensor import EagerTensor
from tfio.runtime.devices.cuda import chains, compiled, cudnn, fused, log, memory, stretches
from tfio.runtime.devices.cuda.memory import upload
from tfio.runtime.devices.cuda.recording import Recording
from tfio.runtime.devices.cuda.tuning import tuning
from tfio.runtime.optimize.backend import Backend, Kernel, Step, working_nodes
from tfio.runtime.optimize.fused import is_fused

# Ops that lose nothing by working on narrow arrays as they are.
_KEEP_NARROW = frozenset(
    "AvgPool ConcatV2 ExpandDims MaxPool Mean Pack Pad Reshape Slice Softmax Split SplitV Squeeze StridedSlice "  # noqa: SIM905
    "Transpose Unpack".split()
)
# With the elementwise ones, the ops that only launch kernels: they never look at a value or copy from the host.
_ONLY_LAUNCH = _KEEP_NARROW | frozenset(
    "AddN BatchMatMulV2 BiasAdd BiasAddGrad BroadcastTo Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Fill "  # noqa: SIM905
    "FusedBatchNormV3 LogSoftmax MatMul Max Min OnesLike Prod ReverseV2 Sum Tile ZerosLike".split()
)
_MAX_JOINED = 8  # to join more arrays than this, CuPy uploads a table of their addresses


class CudaBackend(Backend):
    """Plans at one precision. At 16 bits, a step may give a narrow array for a tensor that is float32 in the graph."""

    def __init__(self, device: Device, precision: str) -> None:
        super().__init__(device)
        self._narrow = as_dtype("float32" if precision == "tf32" else precision).numpy

    def accepts(self, tensor: Tensor) -> bool:
        return tensor.owner is self.device or (tensor.owner is CPU and tensor.dtype is not dtypes.resource)

    def wrap(self, data: Array, dtype: DType) -> EagerTensor:
        if dtype is dtypes.float32:
            data = upload(data).astype(np.float32, copy=False)
        return self.device.wrap(data, dtype)

    def has_kernel(self, node: Node) -> bool:
        return fused.has_kernel(node) if is_fused(node.op.name) else super().has_kernel(node)

    def kernel(self, node: Node) -> Kernel:
        if fused.has_kernel(node):
            function = fused.bind(node, self._narrow)
            return lambda *inputs: [function(*map(upload, inputs))]
        widened = super().kernel(node)
        if node.op.name not in _KEEP_NARROW or not _is_recordable(node):
            return widened
        op, attrs, types, device = node.op, node.attrs, [x.dtype for x in node.inputs], self.device

        def run(*inputs: Array) -> Sequence[Array]:
            stored = {x.dtype for x, dtype in zip(inputs, types, strict=True) if dtype.is_floating}
            if len(stored) > 1:
                return widened(*inputs)
            if op is ops.Pad and compiled.supports(x := upload(inputs[0])):
                return [chains.padded(x, inputs[1].tolist())]
            if op is ops.Reshape and compiled.supports(x := upload(inputs[0])) and not x.flags.c_contiguous:
                inputs = chains.converted(x, x.dtype), *inputs[1:]
            return [y.data for y in device.execute(op, [device.wrap(x, as_dtype(x.dtype)) for x in inputs], attrs)]

        return run

    def steps(self, graph: Graph) -> list[Step]:
        weights = functools.cache(_weight)  # an unrolled loop uses each many times
        steps = [self._step(node, weights) for node in working_nodes(graph)]
        return list(stretches.gather(steps, graph.outputs, _is_recordable, _Replayed))

    def _step(self, node: Node, weights: Any) -> Step:
        """A recordable step holds its constants itself, each in the form that its kernel wants."""
        kernel = self.kernel(node)
        if not _is_recordable(node):
            return Step(kernel, node.inputs, node.outputs, node)
        held: list[Array | None] = []
        for index, (x, host) in enumerate(zip(node.inputs, _host_inputs(node), strict=True)):
            if host or x.node.op is not ops.Const:
                held.append(x.spec.value if host else None)
            else:
                held.append(weights(x.node, *fused.weight_form(node, index, self._narrow)))

        def run(*inputs: Array) -> Sequence[Array]:
            rest = iter(inputs)
            return kernel(*[next(rest) if constant is None else constant for constant in held])

        return Step(
            run, [x for x, constant in zip(node.inputs, held, strict=True) if constant is None], node.outputs, node
        )


def _weight(node: Node, dtype: np.dtype, is_filter: bool) -> Array:
    array = upload(node.attrs["value"]).astype(dtype, copy=False)
    return cudnn.pack_filter(array) if is_filter else array


def _host_inputs(node: Node) -> list[bool]:
    return node.op.host_inputs(node.inputs, node.attrs)


def _is_recordable(node: Node) -> bool:
    """Whether a node launches the same kernels every time, and does nothing else."""
    if fused.has_kernel(node):
        return True
    op = node.op
    if node.state or op.composite or op.host_only or len(node.inputs) > _MAX_JOINED:
        return False
    if any(not y.spec.size or memory.stays_on_host(y.dtype, y.spec.size) for y in node.outputs):
        return False
    for x, host in zip(node.inputs, _host_inputs(node), strict=True):
        if x.spec.value is None if host else x.dtype not in memory.DEVICE_TYPES or x.spec.size is None:
            return False
    # Integer arithmetic checks its values, as for a division by zero.
    return op.name in _ONLY_LAUNCH or (op.elementwise and not node.outputs[0].dtype.is_integer)


class _Replayed:
    """Steps that are tuned and recorded in their first call, and are one launch in each later one."""

    def __init__(self, run: Kernel) -> None:
        self._run = run
        self._lock = threading.Lock()  # there is one set of buffers, so callers queue their work in turn
        self._released = cupy.cuda.Event(disable_timing=True)  # and on other streams, it then waits for this
        self._inputs: list[Array] | None = None
        self._recording: Recording[Sequence[Array]] | None = None

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        with self._lock:
            if self._inputs is None:
                self._record(inputs)
            if self._recording is not None:
                return self._launch(self._recording, inputs)
        return self._run(*inputs)

    def _record(self, inputs: Sequence[Array]) -> None:
        buffers = [upload(x).copy("C") for x in inputs]
        with tuning():
            self._run(*buffers)  # compiling and tuning cannot be part of a recording
        try:
            self._recording = Recording(lambda: self._run(*buffers))
        except Exception as error:  # the steps have just run, so it is only the recording that they refuse
            log.info("part of a plan runs step by step, because it could not be recorded: %s", error)
            buffers = []
        self._inputs = buffers
        self._released.record()

    def _launch(self, recording: Recording[Sequence[Array]], inputs: Sequence[Array]) -> list[Array]:
        cupy.cuda.get_current_stream().wait_event(self._released)
        for buffer, x in zip(self._inputs or (), inputs, strict=True):
            cupy.copyto(buffer, upload(x))
        recording.launch()
        outputs = [y.copy("C") for y in recording.result]
        self._released.record()
        return outputs
