"""Tracing: the handler that turns op calls into a graph."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from tfio.errors import FailedPreconditionError, OpError
from tfio.runtime.core import nest, placement
from tfio.runtime.core.blame import at_node
from tfio.runtime.core.convert import convert
from tfio.runtime.core.dispatch import Handler, Layer, current, naming, requested_name, using
from tfio.runtime.core.graph import Graph, Node, State, SymbolicTensor, ancestors, state_of
from tfio.runtime.core.inference import infer
from tfio.runtime.core.registry import ops
from tfio.runtime.core.signature import Attrs
from tfio.runtime.core.spec import Spec
from tfio.runtime.core.tensor import Tensor

if TYPE_CHECKING:
    from tfio.runtime.core.definition import Op


class GraphBuilder(Handler):
    """Inside `with builder:`, ops add nodes instead of running, and outside tensors are captured.

    With `ordered`, control edges keep reads and writes of state in the order in which they were made, and every write
    is kept. Otherwise only explicit edges order them, as in TensorFlow 1.
    """

    def __init__(self, name: str = "graph", *, ordered: bool = False) -> None:
        self.name = name
        self._ordered = ordered
        self._nodes: dict[str, Node] = {}
        self._suffixes: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._inputs: list[SymbolicTensor] = []
        self._captures: dict[Tensor, SymbolicTensor] = {}
        self._writes: list[Node] = []
        self._reads: list[Node] = []  # since the last write
        self._blocks: list[contextlib.ExitStack] = []
        self.prefix = ""
        self.control: tuple[Node, ...] = ()

    def __enter__(self) -> Self:
        block = contextlib.ExitStack()
        for context in (using(self), placement.device(None), naming(None)):
            block.enter_context(context)
        self._blocks.append(block)
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks.pop().close()

    def process(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> Sequence[Tensor]:
        control = self.control
        state = state_of(op, attrs) if self._ordered else State.NONE
        if state:
            control += (*self._writes[-1:], *(self._reads if state is State.WRITES else ()))
        name = self.prefix + (requested_name.get() or op.name)
        scope = placement.scope.get()
        device = "" if scope is placement.UNSCOPED else scope.spec.to_string()
        node = self.add(op, inputs, attrs, name, control, device)
        if state is State.WRITES:
            self._writes.append(node)
            self._reads.clear()
        elif state:
            self._reads.append(node)
        return node.outputs

    def add(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        attrs: Attrs,
        name: str | None = None,
        control: Sequence[Node] = (),
        device: str = "",
        specs: Sequence[Spec] | None = None,
    ) -> Node:
        """Add exactly one node. Its outputs' specs are inferred unless given, and its name is made unique."""
        own = [self.capture(x) for x in inputs]
        stem = name = name or op.name
        while name in self._nodes:
            name = f"{stem}_{next(self._suffixes[stem])}"
        try:
            specs = specs or infer(op, [x.spec for x in own], attrs)
        except OpError as error:
            raise at_node(error, name, self.name) from None
        node = self._nodes[name] = Node(name, op, own, attrs, specs, control, device)
        return node

    def input(self, spec: Spec, name: str | None = None) -> SymbolicTensor:
        """Add an input to the graph."""
        self._inputs.append(self._placeholder(spec, name or "input"))
        return self._inputs[-1]

    def _placeholder(self, spec: Spec, name: str) -> SymbolicTensor:
        return self.add(ops.Placeholder, (), {"dtype": spec.dtype, "shape": spec.shape}, name, specs=[spec]).outputs[0]

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        """The tensor that stands for `tensor` in this graph."""
        if isinstance(tensor, SymbolicTensor) and self._nodes.get(tensor.node.name) is tensor.node:
            return tensor
        if tensor in self._captures:
            return self._captures[tensor]
        spec = tensor.spec
        if spec.value is not None and not (spec.dtype.is_floating or spec.dtype.is_complex):
            # No gradient can reach it, so nothing is lost by cutting the link.
            return self.add(ops.Const, (), {"value": spec.value, "dtype": spec.dtype}).outputs[0]
        self._captures[tensor] = self._placeholder(spec, "captured")
        return self._captures[tensor]

    def finish(
        self,
        outputs: Iterable[Tensor] | None = None,
        targets: Iterable[Node] = (),
        attrs: Mapping[str, Any] | None = None,
    ) -> Graph:
        """The graph so far. Given `outputs`, it has only the nodes that they and `targets` need."""
        results = tuple(self.capture(output) for output in outputs or ())
        inputs = (*self._inputs, *self._captures.values())
        nodes = tuple(self._nodes.values())
        if outputs is not None:
            needed = ancestors([*[x.node for x in inputs + results], *targets, *self._writes])
            nodes = tuple(node for node in nodes if node in needed)
        return Graph(self.name, nodes, inputs, results, tuple(self._captures), attrs or {})


def trace(
    function: Callable[..., Any], specs: Iterable[Spec], name: str, input_names: Iterable[str] = ()
) -> tuple[Graph, nest.Structure]:
    """The graph of `function` on tensors of these specs, and the structure of its result."""
    names = iter(input_names)
    with GraphBuilder(name, ordered=True) as builder:
        result = function(*[builder.input(spec, next(names, None)) for spec in specs])
        leaves, structure = nest.flatten(result)
        return builder.finish([convert(leaf) for leaf in leaves]), structure


def current_builder() -> GraphBuilder | None:
    """The graph that ops are being added to, beneath any tapes."""
    handler = current()
    while isinstance(handler, Layer):
        handler = handler.parent
    return handler if isinstance(handler, GraphBuilder) else None


def placeholder(dtype: Any, shape: Iterable[int | None] | None = None, name: str | None = None) -> SymbolicTensor:
    """An input of the graph being built."""
    builder = current_builder()
    if builder is None:
        raise FailedPreconditionError("a placeholder belongs to a graph; make it inside `with GraphBuilder():`")
    attrs = ops.Placeholder.complete_attrs({"dtype": dtype, "shape": shape})
    return builder.input(Spec(attrs["dtype"], attrs["shape"]), builder.prefix + (name or "Placeholder"))


@contextlib.contextmanager
def _extending(field: str, addition: Any) -> Iterator[None]:
    builder = current_builder() or GraphBuilder()  # eager ops have neither names nor edges
    before = getattr(builder, field)
    setattr(builder, field, before + addition)
    try:
        yield
    finally:
        setattr(builder, field, before)


def name_scope(name: str) -> contextlib.AbstractContextManager[None]:
    """Prefix the names of the nodes made in this block with `name/`."""
    return _extending("prefix", f"{name}/")


def control_dependencies(control_inputs: Iterable[Tensor | Node]) -> contextlib.AbstractContextManager[None]:
    """Make the nodes of this block run after these nodes, or after those that give these tensors."""
    nodes = [getattr(item, "node", item) for item in control_inputs]
    return _extending("control", tuple(node for node in nodes if isinstance(node, Node)))
