"""Which nodes have compiled kernels, and how each becomes launches.

Kernels check nothing, so a rule accepts only a node whose shapes it has seen to agree. The others are left to the op's
own kernel, which has the words for what is wrong.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Graph, ops
from tfio.runtime.core.blame import KERNEL_ERRORS
from tfio.runtime.core.graph import Node, SymbolicTensor
from tfio.runtime.devices.cpu.kernels import elementwise, products, rows, scans, windows, winograd
from tfio.runtime.devices.cpu.kernels.elementwise import Epilogue
from tfio.runtime.devices.cpu.kernels.functions import FUNCTIONS, Formula
from tfio.runtime.devices.cpu.kernels.products import Geometry
from tfio.runtime.devices.cpu.program import Builder
from tfio.runtime.devices.cpu.views import View
from tfio.runtime.optimize.backend import working_nodes
from tfio.runtime.optimize.passes.products import window_pads
from tfio.runtime.optimize.patterns import dims

# Takes a builder and views of the node's `operands`, and gives views of its outputs.
Lowering = Callable[..., Sequence[View]]
Rule = Callable[[Node], Lowering | None]

VIEW_OPS = frozenset("BroadcastTo Reshape ReverseV2 Slice Split SplitV StridedSlice Transpose Unpack".split())  # noqa: SIM905

MAX_SCAN_LAUNCHES = 200_000  # about; each takes some hundred bytes of a program's table
MAX_GROUPS = 256  # each is a launch
_LARGE_OPERAND = 1 << 18  # floats
_RULES: dict[str, Rule] = {}


def operands(node: Node) -> list[SymbolicTensor]:
    """The inputs that hold data, as opposed to sizes and axes."""
    return [x for x in node.inputs if x.dtype in (dtypes.float32, dtypes.bool_)]


def lowering(node: Node) -> Lowering | None:
    if node.op.name not in _RULES or not node.outputs:
        return None
    data = [x for x in node.inputs if not (x.dtype.is_integer and x.spec.value is not None)]
    types = (dtypes.float32, dtypes.bool_) if node.op.name in ("SelectV2", "_Scan") else (dtypes.float32,)
    if not data or not all(x.dtype in types and x.spec.size for x in data):
        return None
    if not all(y.dtype is dtypes.float32 and y.spec.size for y in node.outputs):
        return None
    return _RULES[node.op.name](node)


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _filling(node: Node, fill: Callable[..., None]) -> Lowering:
    """The lowering in which `fill(builder, out, *operands)` writes a new array."""

    def lower(builder: Builder, *inputs: View) -> list[View]:
        out = View.new(dims(node.outputs[0]))
        fill(builder, out, *inputs)
        return [out]

    return lower


@_rule(*VIEW_OPS)
def _rearrangement(node: Node) -> Lowering | None:
    """The op's own kernel says which view it takes."""
    (source,), shapes = operands(node), [dims(y) for y in node.outputs]
    if node.op.name == "Reshape":
        fits = source.spec.size == node.outputs[0].spec.size
        return (lambda builder, x: [elementwise.reshape(builder, x, shapes[0])]) if fits else None

    def kernel(array: np.ndarray) -> Any:
        inputs = [array if x is source else x.spec.value for x in node.inputs]
        return node.op.call_rule(node.op.default_kernel, inputs, node.attrs, np)  # type: ignore[arg-type]

    try:
        fits = [view.shape for view in View.new(dims(source)).rearranged(kernel)] == shapes
    except KERNEL_ERRORS:
        return None
    return (lambda builder, x: x.rearranged(kernel)) if fits else None


@_rule("_Chain")
def _chain(node: Node) -> Lowering | None:
    formula, constants = Formula.of(node.attrs["body"])
    return _filling(node, lambda builder, out, *inputs: elementwise.evaluate(builder, out, inputs, formula, constants))


@_rule(*FUNCTIONS)
def _function(node: Node) -> Lowering | None:
    constants = [float(node.attrs["alpha"])] if "alpha" in node.attrs else []
    formula = Formula(((node.op.name, tuple(range(len(node.inputs) + len(constants)))),))
    return _filling(node, lambda builder, out, *inputs: elementwise.evaluate(builder, out, inputs, formula, constants))


@_rule("ConcatV2", "Pack")
def _join(node: Node) -> Lowering | None:
    shape, is_pack = dims(node.outputs[0]), node.op.name == "Pack"
    axis = node.attrs["axis"] if is_pack else node.inputs[-1].spec.value.item()  # type: ignore[union-attr]
    if not -len(shape) <= axis < len(shape):
        return None
    axis %= len(shape)
    parts = [(*dims(x)[:axis], *[1] * is_pack, *dims(x)[axis:]) for x in operands(node)]
    if any(
        len(part) != len(shape) or part[:axis] + part[axis + 1 :] != shape[:axis] + shape[axis + 1 :] for part in parts
    ):
        return None

    def fill(builder: Builder, out: View, *inputs: View) -> None:
        views = [elementwise.reshape(builder, x, part) for x, part in zip(inputs, parts, strict=True)]
        elementwise.concatenate(builder, out, views, axis)

    return _filling(node, fill)


@_rule("Tile")
def _tile(node: Node) -> Lowering | None:
    shape, repeats = dims(node.inputs[0]), node.inputs[1].spec.ints or []
    if dims(node.inputs[1]) != (len(shape),):
        return None
    split = [size for pair in zip(repeats, shape, strict=True) for size in pair]

    def lower(builder: Builder, x: View) -> list[View]:
        repeated = x.strided(split, [stride for own in x.strides for stride in (0, own)])
        return [elementwise.reshape(builder, repeated, dims(node.outputs[0]))]

    return lower if len(split) <= 16 else None


@_rule("Pad")
def _pad(node: Node) -> Lowering | None:
    pads = node.inputs[1].spec.ints or []
    if dims(node.inputs[1]) != (len(dims(node.inputs[0])), 2) or min(pads, default=0) < 0:
        return None
    return _filling(node, lambda builder, out, x: elementwise.pad(builder, out, x, pads[::2]))


def _epilogue(body: Graph, extras: Sequence[View]) -> Epilogue:
    formula, constants = Formula.of(body)
    return Epilogue(formula, extras, constants)


@_rule("_MatMul")
def _matmul(node: Node) -> Lowering | None:
    a, b = node.inputs[:2]
    depth, columns = dims(b)[-2:]
    if dims(a)[-1] != depth or dims(b)[:-2] not in ((), dims(a)[:-2]):
        return None
    is_thin = min(math.prod(dims(node.outputs[0])) * depth // math.prod(dims(b)), columns) < 8
    if is_thin and b.spec.value is None and math.prod(dims(b)) > _LARGE_OPERAND:
        return None  # packing it for every call would cost more than BLAS does
    body = node.attrs["epilogue"]
    return _filling(
        node, lambda builder, out, a, b, *extras: products.multiply(builder, out, a, b, _epilogue(body, extras))
    )


@_rule("_Conv")
def _convolution(node: Node) -> Lowering | None:
    attrs, (batch, _, _, channels) = node.attrs, dims(node.outputs[0])
    *window, depth, filters = dims(node.inputs[1])
    geometry = Geometry(window, attrs["strides"], attrs["dilations"], attrs["pads"][::2])
    if min(attrs["strides"] + attrs["dilations"]) < 1 or min(attrs["pads"]) < 0:
        return None
    if dims(node.inputs[0])[::3] != (batch, depth) or channels != (depth * filters if attrs["depthwise"] else filters):
        return None
    if attrs["depthwise"] and math.prod(window) > windows.MAX_TAPS:
        return None

    def fill(builder: Builder, out: View, x: View, filter: View, *extras: View) -> None:
        epilogue = _epilogue(attrs["epilogue"], extras)
        if attrs["depthwise"]:
            x = x.strided((*x.shape, filters), (*x.strides, 0))  # each channel once for each of its filters
            x = elementwise.reshape(builder, x, (*x.shape[:3], channels))
            windows.slide(builder, out, x, "weighted", geometry, filter, epilogue)
        elif builder.repeatable and winograd.pays(out, filter, geometry):
            winograd.convolve(builder, out, x, filter, geometry, epilogue)
        else:
            products.convolve(builder, out, x, filter, geometry, epilogue)

    return _filling(node, fill)


@_rule("Conv2D")
def _grouped_convolution(node: Node) -> Lowering | None:
    (x, filter), (y,), attrs = node.inputs, node.outputs, node.attrs
    if attrs["data_format"] != "NHWC" or len(dims(x)) != 4:
        return None
    *window, depth, filters = dims(filter)
    groups, pads = dims(x)[3] // depth, window_pads(attrs, x, y, window)
    if not 1 <= groups <= MAX_GROUPS or dims(x)[3] % depth or filters % groups or min(pads) < 0:
        return None
    geometry = Geometry(window, attrs["strides"][1:3], attrs["dilations"][1:3], pads[::2])

    def fill(builder: Builder, out: View, x: View, filter: View) -> None:
        for group in range(groups):
            share = group * filters // groups, (group + 1) * filters // groups
            source = x.part(3, group * depth, (group + 1) * depth)
            products.convolve(builder, out.part(3, *share), source, filter.part(3, *share), geometry, Epilogue())

    return _filling(node, fill)


@_rule("AvgPool", "MaxPool")
def _pool(node: Node) -> Lowering | None:
    (x,), (y,), attrs = node.inputs, node.outputs, node.attrs
    size, strides = attrs["ksize"], attrs["strides"]
    if attrs["data_format"] != "NHWC" or size[::3] + strides[::3] != (1,) * 4 or dims(x)[::3] != dims(y)[::3]:
        return None
    pads = window_pads(attrs, x, y, size[1:3])
    if math.prod(size) > windows.MAX_TAPS or max(pads[:2]) >= size[1] or max(pads[2:]) >= size[2]:
        return None
    kind, geometry = (
        "largest" if node.op.name == "MaxPool" else "average",
        Geometry(size[1:3], strides[1:3], (1, 1), pads[::2]),
    )
    return _filling(node, lambda builder, out, x: windows.slide(builder, out, x, kind, geometry, None, Epilogue()))


@_rule("Mean", "Sum")
def _total(node: Node) -> Lowering | None:
    rank, given = len(dims(node.inputs[0])), node.inputs[1].spec.ints or []
    if not given or not all(-rank <= axis < rank for axis in given):
        return None
    axes = sorted(axis % rank for axis in given)
    span, average = range(axes[0], axes[-1] + 1), node.op.name == "Mean"
    if axes != list(span):
        return None
    return _filling(node, lambda builder, out, x: rows.add_up(builder, out, x, span, average=average))


@_rule("Softmax")
def _softmax(node: Node) -> Lowering | None:
    return _filling(node, rows.softmax) if node.inputs[0].shape else None


@_rule("_LayerNorm")
def _layer_norm(node: Node) -> Lowering | None:
    return _filling(node, functools.partial(rows.layer_norm, epsilon=node.attrs["epsilon"]))


@_rule("_Attention")
def _attention(node: Node) -> Lowering | None:
    query, key, value = map(dims, node.inputs[:3])
    if query[-1] != key[-1] or key[:-1] != value[:-1] or query[:-2] != key[:-2]:
        return None
    scaled = Formula((("Mul", (0, 1)),)) if len(node.inputs) == 3 else Formula((("Mul", (0, 2)), ("AddV2", (3, 1))))

    def fill(builder: Builder, out: View, query: View, key: View, value: View, *bias: View) -> None:
        shape, rank = (*query.shape[:-1], key.shape[-2]), len(key.shape)
        scores, weights = View.new(shape), View.new(shape)
        keys = key.transposed([*range(rank - 2), rank - 1, rank - 2])
        products.multiply(builder, scores, query, keys, Epilogue(scaled, bias, [float(node.attrs["scale"])]))
        rows.softmax(builder, weights, scores)
        products.multiply(builder, out, weights, value, Epilogue())

    return _filling(node, fill)


@_rule("_Scan")
def _scan(node: Node) -> Lowering | None:
    step, trips = node.attrs["step"], node.attrs["trips"]
    lowerings = {inner: None if inner.op is node.op else lowering(inner) for inner in working_nodes(step)}
    if None in lowerings.values() or len(operands(node)) < len(node.inputs):
        return None
    if trips * sum(len(inner.inputs) for inner in lowerings) > MAX_SCAN_LAUNCHES:
        return None

    def lower(builder: Builder, *inputs: View) -> list[View]:
        def one_trip(given: list[View]) -> list[View]:
            views = dict(zip(step.inputs, given, strict=True))
            used = [*[x for inner in lowerings for x in operands(inner)], *step.outputs]
            views |= {x: View.of(x.node.attrs["value"]) for x in used if x.node.op is ops.Const}
            for inner, lower_inner in lowerings.items():
                outputs = lower_inner(builder, *[views[x] for x in operands(inner)])  # type: ignore[misc]
                views.update(zip(inner.outputs, outputs, strict=True))
            return [views[y] for y in step.outputs]

        carried, fixed = node.attrs["carried"], node.attrs["carried"] + node.attrs["sliced"]
        return scans.scan(builder, one_trip, trips, inputs[:carried], inputs[carried:fixed], inputs[fixed:])

    return lower
