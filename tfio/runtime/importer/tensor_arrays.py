"""TensorFlow 1's TensorArrays as lists.

An array is mutable state, whose uses are ordered by passing a dummy number, the flow, from each write to the next.
Here the flow is the list itself and the handle goes unused, so loops over arrays are pure and differentiable.
"""

from collections.abc import Callable, Mapping
from typing import Any

from tfio.dtypes import DType
from tfio.runtime.core import Shape, Tensor, ops
from tfio.runtime.ops.lists import spell_shape

_UNKNOWN_SHAPE = -1


def _create(size: Tensor, *, dtype: DType, element_shape: Shape = None, dynamic_size: bool = False, **_: Any) -> Any:
    empty = ops.EmptyTensorList(spell_shape(element_shape), -1 if dynamic_size else size, element_dtype=dtype)
    return [ops.TensorListResize(empty, size)]


def _read(handle: Tensor, index: Tensor, flow: Tensor, *, dtype: DType, **_: Any) -> Any:
    return [ops.TensorListGetItem(flow, index, _UNKNOWN_SHAPE, element_dtype=dtype)]


def _write(handle: Tensor, index: Tensor, value: Tensor, flow: Tensor, **_: Any) -> Any:
    return [ops.TensorListSetItem(flow, index, value, resize_if_index_out_of_bounds=True)]


def _gather(
    handle: Tensor, indices: Tensor, flow: Tensor, *, dtype: DType, element_shape: Shape = None, **_: Any
) -> Any:
    return [ops.TensorListGather(flow, indices, spell_shape(element_shape), element_dtype=dtype)]


def _scatter(handle: Tensor, indices: Tensor, value: Tensor, flow: Tensor, **_: Any) -> Any:
    return [ops.TensorListScatterIntoExistingList(flow, value, indices)]


def _pack(handle: Tensor, flow: Tensor, *, dtype: DType, element_shape: Shape = None, **_: Any) -> Any:
    return [ops.TensorListStack(flow, spell_shape(element_shape), element_dtype=dtype)]


def _unpack(handle: Tensor, value: Tensor, flow: Tensor, **_: Any) -> Any:
    return _scatter(handle, ops.Range(0, ops.Shape(value)[0], 1), value, flow)


def _concat(handle: Tensor, flow: Tensor, *, dtype: DType, element_shape_except0: Shape = None, **_: Any) -> Any:
    shape = None if element_shape_except0 is None else (None, *element_shape_except0)
    return list(ops.TensorListConcat(flow, element_dtype=dtype, element_shape=shape))


def _split(handle: Tensor, value: Tensor, lengths: Tensor, flow: Tensor, **_: Any) -> Any:
    return [ops.TensorListSplit(value, _UNKNOWN_SHAPE, lengths)]


_IN_EVERY_VERSION: dict[str, Callable[..., list[Tensor]]] = {
    "Read": _read,
    "Write": _write,
    "Gather": _gather,
    "Scatter": _scatter,
    "Concat": _concat,
    "Split": _split,
    "Size": lambda handle, flow, **_: [ops.TensorListLength(flow)],
    "Close": lambda handle, **_: [],
}

# Each takes a node's inputs and attributes, and gives its outputs.
LOWERINGS: dict[str, Callable[..., list[Tensor]]] = {
    "TensorArray": _create,
    "TensorArrayV2": _create,
    "TensorArrayV3": lambda size, **attrs: _create(size, **attrs) * 2,
    "TensorArrayPack": _pack,
    "TensorArrayUnpack": _unpack,
    **{f"TensorArray{verb}{version}": f for verb, f in _IN_EVERY_VERSION.items() for version in ("", "V2", "V3")},
}

_CARRIERS = {"Enter", "Exit", "Switch", "Merge", "NextIteration", "Identity"}
_LEGACY_USERS = {name for name in LOWERINGS if not name.endswith("V3") and "Close" not in name} - {
    "TensorArray",
    "TensorArrayV2",
}


def legacy_flows(nodes: Mapping[str, Any]) -> dict[str, str]:
    """The constants that start the flows of arrays older than V3, each with the name of the array it must stand for."""
    origins: dict[str, str] = {}

    def data_inputs(node: Any) -> list[str]:
        return [name.partition(":")[0] for name in node.input if not name.startswith("^")]

    def origin(name: str) -> str:
        """The node where a handle or a flow starts. Every path through the plumbing leads there."""
        pending, seen = [name], set()
        while pending:
            name = origins.get(pending[-1], pending[-1])
            pending.pop()
            if name in seen or name not in nodes:
                continue
            kind, inputs = nodes[name].op.removeprefix("Ref"), data_inputs(nodes[name])
            if kind not in _CARRIERS and kind not in _LEGACY_USERS:
                origins.update(dict.fromkeys(seen, name))
                return name
            seen.add(name)
            pending += inputs[::-1] if kind == "Merge" else inputs[:1] if kind in _CARRIERS else inputs[-1:]
        return ""

    users = [inputs for node in nodes.values() if node.op in _LEGACY_USERS and (inputs := data_inputs(node))]
    starts = {origin(inputs[-1]): origin(inputs[0]) for inputs in users}
    return {flow: array for flow, array in starts.items() if flow and array and nodes[flow].op == "Const"}
