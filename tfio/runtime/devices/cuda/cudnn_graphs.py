"""cuDNN's graph API: describing operations, finding the engines that can run them, and running one."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from tfio.runtime.core import Array
from tfio.runtime.devices.cuda import native
from tfio.runtime.devices.cuda.native import Handle

# All numbers are from cudnn_graph.h. First, the types of attributes.
_HANDLE, _POINTER, _DESCRIPTOR = ((code, ctypes.c_void_p) for code in (0, 6, 15))
_DATA_TYPE, _CONVOLUTION_MODE, _HEURISTIC_MODE, _NAN_MODE, _NUMERICAL_NOTE, _POINTWISE_MODE, _BEHAVIOR_NOTE = (
    (code, ctypes.c_int) for code in (1, 7, 8, 10, 11, 14, 19)
)
_BOOL, _INT, _FLOAT = (2, ctypes.c_bool), (3, ctypes.c_int64), (4, ctypes.c_float)


def _numbered(first: int, **types: Any) -> dict[str, Any]:
    return {name: (first + offset, *type) for offset, (name, type) in enumerate(types.items())}


def _convolution_attributes(first: int, *tensors: str) -> dict[str, Any]:
    return _numbered(first, alpha=_FLOAT, beta=_FLOAT, convolution=_DESCRIPTOR, **dict.fromkeys(tensors, _DESCRIPTOR))


# Each kind of descriptor: its number, and its attributes.
_KINDS = {
    "function": (0, _numbered(0, mode=_POINTWISE_MODE, compute_type=_DATA_TYPE, nan=_NAN_MODE)),
    "convolution": (
        1,
        _numbered(100, compute_type=_DATA_TYPE, mode=_CONVOLUTION_MODE)
        | _numbered(102, dilations=_INT, strides=_INT, after=_INT, before=_INT, rank=_INT),
    ),
    "engine": (2, _numbered(1303, numerics=_NUMERICAL_NOTE) | _numbered(1305, behavior=_BEHAVIOR_NOTE)),
    "configuration": (3, _numbered(300, engine=_DESCRIPTOR)),
    "heuristic": (4, _numbered(200, mode=_HEURISTIC_MODE, graph=_DESCRIPTOR, results=_DESCRIPTOR)),
    "plan": (5, _numbered(400, handle=_HANDLE, configuration=_DESCRIPTOR, workspace=_INT)),
    "forward": (10, _convolution_attributes(700, "w", "x", "y")),
    "filter gradient": (11, _convolution_attributes(712, "w", "x", "y")),
    "input gradient": (12, _convolution_attributes(706, "w", "x", "y")),
    "pointwise": (13, _numbered(750, function=_DESCRIPTOR, x=_DESCRIPTOR, b=_DESCRIPTOR, y=_DESCRIPTOR)),
    "graph": (15, _numbered(800, handle=_HANDLE, operations=_DESCRIPTOR)),
    "arguments": (16, _numbered(1000, ids=_INT, addresses=_POINTER) | _numbered(1003, workspace=_POINTER)),
    "tensor": (
        17,
        _numbered(900, alignment=_INT, type=_DATA_TYPE, sizes=_INT, strides=_INT)
        | _numbered(906, id=_INT, virtual=_BOOL),
    ),
}

_HEURISTIC_A, _FALLBACK = 3, 2
_TENSOR_CORES = 0
_INEXACT = {1, 2, 3, 4, 5}  # narrowed inputs, narrowed sums, FFT, sums in no fixed order, Winograd
_COMPILED_AT_RUN_TIME = 0  # which takes about a second for each engine
_MAX_NOTES = 16
_MAX_CONFIGURATIONS = 64

MAX_WORKSPACE_BYTES = 1 << 30


@functools.cache
def _library() -> Any:
    return native.Library("cudnn", "GetErrorString")


class Descriptor(Handle):
    """One of cuDNN's immutable objects. Without attributes it is blank, for `read_into` to fill."""

    def __init__(self, kind: str, **attributes: Any) -> None:
        cudnn = _library()
        number, self._known = _KINDS[kind]
        super().__init__(functools.partial(cudnn.BackendCreateDescriptor, number), cudnn.BackendDestroyDescriptor)
        self._parts = attributes  # cuDNN may refer to them
        for name, value in attributes.items():
            attribute, code, type = self._known[name]
            values = _array(type, value if isinstance(value, Sequence) else [value])
            cudnn.BackendSetAttribute(self, attribute, code, ctypes.c_int64(len(values)), values)
        if attributes:
            cudnn.BackendFinalize(self)

    def read(self, name: str, most: int = 1) -> list[int]:
        return self.read_into(name, [0] * most)

    def read_into(self, name: str, blanks: Sequence[Any]) -> list[int]:
        attribute, code, type = self._known[name]
        values, count = _array(type, blanks), ctypes.c_int64()
        _library().BackendGetAttribute(self, attribute, code, ctypes.c_int64(len(values)), ctypes.byref(count), values)
        return values[: count.value]


def _array(type: Any, values: Sequence[Any]) -> Any:
    return (type * len(values))(*[x._as_parameter_ if isinstance(x, Handle) else x for x in values])


class _Context(Handle):
    """A GPU's cuDNN handle, which serves one thread at a time."""

    def __init__(self) -> None:
        super().__init__(_library().Create, _library().Destroy)
        self.lock = threading.Lock()


@functools.cache
def _context(gpu: int) -> _Context:
    return _Context()


class Engine:
    """One way to run a graph. Its arguments are the tensors with the ids 0, 1 and so on."""

    def __init__(self, context: _Context, configuration: Descriptor, source: Descriptor) -> None:
        self._context = context
        self._configuration = configuration
        self._source = source  # keeps the graph alive

    @functools.cached_property
    def _plan(self) -> tuple[Descriptor, int]:
        with self._context.lock:
            plan = Descriptor("plan", handle=self._context, configuration=self._configuration)
        (size,) = plan.read("workspace")
        if size > MAX_WORKSPACE_BYTES:
            raise native.LibraryError(f"the cuDNN engine wants {size} bytes of workspace")
        return plan, size

    def __call__(self, *arrays: Array) -> None:
        plan, size = self._plan
        scratch, _ = native.workspace(size)
        addresses = [x.data.ptr for x in arrays]
        workspace = scratch.data.ptr if size else 0
        arguments = Descriptor("arguments", ids=range(len(arrays)), addresses=addresses, workspace=workspace)
        with self._context.lock:
            _library().SetStream(self._context, native.current_stream())
            _library().BackendExecute(self._context, plan, arguments)


def engines(gpu: int, operations: Sequence[Descriptor], tensor_cores: bool) -> Iterator[Engine]:
    """The engines that compute these operations directly and reproducibly, likeliest to be fastest first."""
    context = _context(gpu)
    refused = _INEXACT if tensor_cores else _INEXACT | {_TENSOR_CORES}
    with context.lock:
        graph = Descriptor("graph", handle=context, operations=operations)
    for mode in _HEURISTIC_A, _FALLBACK:
        blanks = [Descriptor("configuration") for _ in range(_MAX_CONFIGURATIONS)]
        with context.lock:
            heuristic = Descriptor("heuristic", graph=graph, mode=mode)
            count = len(heuristic.read_into("results", blanks))
        suitable = [configuration for configuration in blanks[:count] if _suits(configuration, refused)]
        yield from (Engine(context, configuration, heuristic) for configuration in suitable)
        if suitable:
            return


def _suits(configuration: Descriptor, refused: set[int]) -> bool:
    engine = Descriptor("engine")
    configuration.read_into("engine", [engine])
    numerics, behavior = (engine.read(name, _MAX_NOTES) for name in ("numerics", "behavior"))
    return refused.isdisjoint(numerics) and _COMPILED_AT_RUN_TIME not in behavior
