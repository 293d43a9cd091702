"""The table of rules, and what they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfio import dtypes
from tfio.runtime.core import Graph
from tfio.runtime.core.graph import Node, SymbolicTensor
from tfio.runtime.devices.cpu.kernels.elementwise import Epilogue
from tfio.runtime.devices.cpu.kernels.functions import Formula
from tfio.runtime.devices.cpu.program import Builder
from tfio.runtime.devices.cpu.views import View
from tfio.runtime.optimize.patterns import dims

# Takes a builder and views of the node's `operands`, and gives views of its outputs.
Lowering = Callable[..., Sequence[View]]
Rule = Callable[[Node], Lowering | None]

MAX_ELEMENTS = 1 << 31
_WITH_BOOLEANS = {"Greater", "GreaterEqual", "Less", "LessEqual", "SelectV2", "_Scan"}  # which are 0.0 and 1.0 here
_RULES: dict[str, Rule] = {}


def operands(node: Node) -> list[SymbolicTensor]:
    """The inputs that hold data, as opposed to sizes and axes."""
    return [x for x in node.inputs if x.dtype in (dtypes.float32, dtypes.bool_)]


def lowering(node: Node) -> Lowering | None:
    if node.op.name not in _RULES or not node.outputs:
        return None
    data = [x for x in node.inputs if not (x.dtype.is_integer and x.spec.value is not None)]
    types = (dtypes.float32, dtypes.bool_) if node.op.name in _WITH_BOOLEANS else (dtypes.float32,)
    if not data or not all(x.dtype in types and 0 < (x.spec.size or 0) <= MAX_ELEMENTS for x in (*data, *node.outputs)):
        return None
    return _RULES[node.op.name](node)


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def filling(node: Node, fill: Callable[..., None]) -> Lowering:
    """The lowering in which `fill(builder, out, *operands)` writes a new array."""

    def lower(builder: Builder, *inputs: View) -> list[View]:
        out = View.new(dims(node.outputs[0]))
        fill(builder, out, *inputs)
        return [out]

    return lower


def epilogue_of(body: Graph, extras: Sequence[View]) -> Epilogue:
    formula, constants = Formula.of(body)
    return Epilogue(formula, extras, constants)
