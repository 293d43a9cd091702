"""The part of a model that a user means, given a signature, some tensors, or nothing at all."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfio._text import some
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import Spec, Tensor
from tfio.runtime.importer.drawing import Diagram, fold
from tfio.runtime.importer.endpoints import likely_inputs, likely_outputs
from tfio.runtime.importer.model import Model
from tfio.runtime.importer.model_files import GRAPH_DEF
from tfio.runtime.importer.nodes import Ref
from tfio.runtime.importer.signatures import Signature

_DEFAULT = "serving_default"


class Selection(NamedTuple):
    """`inputs` and `outputs` give the tensor of each key. `signature` is set if they are exactly one's own."""

    model: Model
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    signature: Signature | None = None

    def spec_of(self, key: str) -> Spec | None:
        """What an input takes. Any tensor's name serves as a key."""
        if self.signature and key in self.inputs:
            return self.signature.inputs[key]
        if key not in self.inputs and not self.model._program.index.has(Ref.parse(key).node):
            expected = ", ".join(f"{other!r} ({self.spec_of(other)})" for other in self.inputs) or "none"
            raise InvalidArgumentError(f"the model has no input or tensor named {key!r}; its inputs are {expected}")
        return self.model.spec_of(self.inputs.get(key, key))

    def run(self, values: Mapping[str, Any]) -> dict[str, Tensor]:
        if self.signature and values.keys() <= self.inputs.keys():
            return self.signature(**values)
        feeds = {self.inputs.get(key, key): value for key, value in values.items()}
        results = zip(self.outputs, self.model.run(list(self.outputs.values()), feeds), strict=True)
        return {key: result for key, result in results if result is not None}

    def freeze(self) -> tuple[Any, dict[str, str], dict[str, str]]:
        """A self-contained GraphDef of just this part, and its tensor for each input's key and for each output's."""
        from tfio.runtime.exporter.graph_def import Namer, to_graph_def

        names = list(self.outputs.values()), list(self.inputs.values())
        graph = self.signature.graph if self.signature else self.model.graph(*names)
        namer = Namer()
        inputs, outputs = ({key: namer(key.removesuffix(":0")) for key in side} for side in (self.inputs, self.outputs))
        graph_def = to_graph_def(graph, list(inputs.values()), list(outputs.values()))
        return (
            graph_def,
            {k: f"{name}:0" for k, name in inputs.items()},
            {k: f"{name}:0" for k, name in outputs.items()},
        )

    def diagram(self, depth: int | None = None) -> Diagram:
        nodes = self.model._program.gather([Ref.parse(name).node for name in self.outputs.values()], control=False)
        return fold(nodes, self.inputs.values(), depth)


def select(
    model: Model,
    signature: str | None = None,
    fetches: Sequence[str] = (),
    feeds: Sequence[str] = (),
    guess: bool = False,
) -> Selection:
    """By default the serving signature, or a GraphDef's last tensors. `guess` allows the same for a training graph."""
    signatures, graph_def = model.signatures, model._meta.graph_def
    if signature is None and (_DEFAULT in signatures or len(signatures) == 1):
        signature = _DEFAULT if _DEFAULT in signatures else next(iter(signatures))
    if signature is not None:
        chosen = signatures[signature]
        if not fetches and not feeds:
            return Selection(model, chosen.input_names, chosen.output_names, chosen)
        inputs, outputs = chosen.input_names, chosen.output_names
    elif signatures and not fetches:
        raise InvalidArgumentError(f"name one of the model's signatures: {', '.join(map(repr, signatures))}")
    else:
        inputs = {name: name for name in likely_inputs(graph_def)}
        outputs = {} if fetches else {name: name for name in likely_outputs(graph_def)}
        if not fetches and not (outputs and (guess or model._files.kind == GRAPH_DEF)):
            hint = f". Its last tensors are {some(list(outputs), 10)}" if outputs else ""
            raise InvalidArgumentError(f"the model has no signature, so name the tensors to fetch{hint}")
    if fetches:
        outputs = {key: outputs.get(key, key) for key in fetches}
    fed = {key: inputs.get(key, key) for key in feeds}
    return Selection(model, fed | _needed(model, inputs, fed, outputs), outputs)


def _needed(
    model: Model, candidates: Mapping[str, str], fed: Mapping[str, str], outputs: Mapping[str, str]
) -> dict[str, str]:
    """Those of `candidates` that the outputs depend on."""
    program = model._program
    refs = list(dict.fromkeys(map(program.find, [*fed.values(), *candidates.values()])))
    wanted = [model._fetch(name) for name in outputs.values()]
    body = program.body(refs, [x for x in wanted if isinstance(x, Ref)], [x for x in wanted if isinstance(x, str)])
    used = {*body.outputs, *[ref for node in body.nodes for ref in node.inputs]}
    needed = {ref for ref, parameter in zip(refs, body.parameters, strict=True) if parameter in used}
    needed -= set(map(Ref.parse, fed.values()))
    return {key: name for key, name in candidates.items() if Ref.parse(name) in needed}
