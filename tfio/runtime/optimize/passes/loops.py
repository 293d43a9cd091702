"""Taking work out of loops, and lists out of the loops that were unrolled."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from tfio.runtime.core import Graph, Spec, Tensor, ops
from tfio.runtime.core.builder import GraphBuilder
from tfio.runtime.core.dispatch import apply
from tfio.runtime.core.graph import Node, SymbolicTensor
from tfio.runtime.core.spec import is_compatible
from tfio.runtime.ops.control import invariants
from tfio.runtime.ops.tensor_list import TensorList
from tfio.runtime.optimize.passes.inlining import inline
from tfio.runtime.optimize.patterns import dims, is_static, scalar_value
from tfio.runtime.optimize.rewrite import Replacement, Rewriter, has_op, rewrite

# A loop may not run at all, so only what cannot fail on inputs of the right shapes may move out of it.
_INFALLIBLE = {"BatchMatMulV2", "Cast", "ConcatV2", "ExpandDims", "MatMul", "Reshape", "Squeeze", "Transpose"}

_MAX_LIST_LENGTH = 20_000


def hoist_invariants(graph: Graph) -> Graph:
    """Compute before a loop what each of its trips would compute alike, and move constants into its body."""
    return rewrite(graph, _hoist) if has_op(graph, "While") else graph


def _hoist(loop: Node) -> Replacement:
    if loop.op.name != "While":
        return None
    body = inline(Rewriter(loop.attrs["body"], [y.spec for y in loop.outputs]).sweep())
    fixed = zip(body.inputs, loop.inputs, invariants(body), strict=True)
    outside: dict[SymbolicTensor, Any] = {inner: outer for inner, outer, same in fixed if same}
    given, inside = {x.node for x in body.inputs}, []
    for node in body.nodes:
        if node.op is ops.Const or (node.inputs and all(x in outside for x in node.inputs) and _cannot_fail(node)):
            outputs = apply(node.op, [outside[x] for x in node.inputs], node.attrs)
            outside.update(zip(node.outputs, outputs, strict=True))
        elif node not in given:
            inside.append(node)

    builder = GraphBuilder(body.name)
    new = {x: builder.input(x.spec.without_value(), x.node.name) for x in body.inputs}
    passed, carried = dict(new), []
    for x in dict.fromkeys([*[x for node in inside for x in node.inputs], *body.outputs]):
        if x in outside and (value := outside[x].spec.value) is not None and x.dtype.size:
            new[x] = builder.add(ops.Const, (), {"value": value, "dtype": x.dtype}, x.node.name).outputs[0]
        elif x in outside and x not in new:
            new[x] = builder.input(x.spec.without_value(), x.node.name)
            carried.append(x)
    copies = []
    for node in inside:
        copies.append(builder.add(node.op, [new[x] for x in node.inputs], node.attrs, node.name, (), node.device))
        new.update(zip(node.outputs, copies[-1].outputs, strict=True))
    results = [passed[x] if y is x else new[y] for x, y in zip(body.inputs, body.outputs, strict=True)]
    body = builder.finish([*results, *[new[x] for x in carried]], copies)
    cond = _with_unused_inputs(loop.attrs["cond"], [x.spec.without_value() for x in carried])
    return apply(loop.op, [*loop.inputs, *[outside[x] for x in carried]], {"cond": cond, "body": body})[: len(results)]


def _cannot_fail(node: Node) -> bool:
    if node.state or not is_static(node):
        return False
    return node.op.name in _INFALLIBLE or (node.op.elementwise and all(x.dtype.is_floating for x in node.inputs))


def _with_unused_inputs(graph: Graph, specs: Sequence[Spec]) -> Graph:
    builder = GraphBuilder()
    unused = [builder.input(spec, "hoisted") for spec in specs]
    return dataclasses.replace(graph, nodes=(*[x.node for x in unused], *graph.nodes), inputs=(*graph.inputs, *unused))


def resolve_lists(graph: Graph) -> Graph:
    """Replace reads of a list, at known places, by the tensors that were put there."""
    if not has_op(graph, "TensorListGetItem", "TensorListStack"):
        return graph
    lists: dict[Tensor, TensorList] = {}  # these hold symbolic tensors, all of known shape

    def rule(node: Node) -> Replacement:
        if node.op.name.startswith("TensorList"):
            if (contents := _list_made_by(node, lists)) is not None:
                lists[node.outputs[0]] = contents
            elif node.inputs[0] in lists:
                return _read_list(node, lists[node.inputs[0]])
        return None

    return rewrite(graph, rule)


def _list_made_by(node: Node, lists: dict[Tensor, TensorList]) -> TensorList | None:
    """The contents of a node's output, if they are known and the node is certain to succeed."""
    match node.op.name, node.inputs:
        case "TensorListReserve", (shape, count) if shape.spec.value is not None:
            length = scalar_value(count)
            if length is not None and length >= 0:
                return TensorList(Spec(node.attrs["element_dtype"], shape.spec.as_shape()), length)
        case "TensorListFromTensor", (tensor, shape) if shape.spec.value is not None:
            spec = Spec(tensor.dtype, shape.spec.as_shape())
            sliceable = tensor.spec.size and tensor.shape and tensor.dtype.size and dims(tensor)[0] <= _MAX_LIST_LENGTH
            if sliceable and is_compatible(spec.shape, dims(tensor)[1:]):
                return TensorList.of(spec, ops.Unpack(tensor, num=dims(tensor)[0]))
        case "TensorListSetItem", (handle, index, item) if handle in lists:
            before, place = lists[handle], scalar_value(index)
            fits = item.dtype is before.spec.dtype and is_compatible(before.spec.shape, item.shape)
            if fits and item.spec.size and item.dtype.size and place is not None and 0 <= place < before.length:
                return before.set(place, item)
    return None


def _read_list(node: Node, contents: TensorList) -> Replacement:
    if node.attrs.get("element_dtype") is not contents.spec.dtype:
        return None
    if node.op.name == "TensorListGetItem":
        place = scalar_value(node.inputs[1])
        return contents.get(place) if place is not None and 0 <= place < contents.length else None
    if node.op.name == "TensorListStack" and node.attrs["num_elements"] in (-1, contents.length):
        items = contents.items() if contents.length <= _MAX_LIST_LENGTH else []
        if len({None if item is None else item.shape for item in items}) == 1 and items[0] is not None:
            return ops.Pack(items)
    return None
