"""A model's named entry points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tfio.dtypes import as_dtype
from tfio.errors import InvalidArgumentError
from tfio.proto.tensors import to_array
from tfio.runtime.core import Graph, Spec, Tensor
from tfio.runtime.core.session import convert_to_spec
from tfio.runtime.importer.attributes import shape_from_proto
from tfio.runtime.importer.nodes import Ref

if TYPE_CHECKING:
    from tfio.runtime.importer.model import Model

_SPARSE_PARTS = ("indices", "values", "dense_shape")


def tensor_infos(infos: Mapping[str, Any]) -> dict[str, tuple[str, Spec | None]]:
    """The tensor and the declared spec of each key. The parts of a sparse or composite `x` are `x/values` or `x/0`."""
    flat: dict[str, tuple[str, Spec | None]] = {}
    for key in sorted(infos):
        info = infos[key]
        if info.HasField("coo_sparse"):
            flat |= {f"{key}/{part}": (getattr(info.coo_sparse, f"{part}_tensor_name"), None) for part in _SPARSE_PARTS}
        elif info.HasField("composite_tensor"):
            flat |= tensor_infos({f"{key}/{at}": part for at, part in enumerate(info.composite_tensor.components)})
        else:
            shape = shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
            flat[key] = info.name, Spec(as_dtype(info.dtype), shape) if info.dtype else None
    return flat


class Signature:
    """Call it with an array or a tensor for each input, by key, for a dict of tensors.

    `inputs` and `outputs` give the spec of each key, and `input_names` and `output_names` its tensor in the graph.
    """

    def __init__(self, model: Model, name: str, proto: Any) -> None:
        self._model = model
        self.name = name
        self.method_name: str = proto.method_name
        self._defaults = proto.defaults
        self._inputs, self._outputs = tensor_infos(proto.inputs), tensor_infos(proto.outputs)
        self.input_names = {key: name for key, (name, _) in self._inputs.items()}
        self.output_names = {key: name for key, (name, _) in self._outputs.items()}
        self._fetches = tuple(map(Ref.parse, self.output_names.values()))
        self._subject = f"the signature {name!r}"

    @property
    def inputs(self) -> dict[str, Spec | None]:
        return {key: spec or self._model.spec_of(name) for key, (name, spec) in self._inputs.items()}

    @property
    def outputs(self) -> dict[str, Spec | None]:
        return {key: spec or self._model.spec_of(name) for key, (name, spec) in self._outputs.items()}

    @property
    def graph(self) -> Graph:
        """The graph that a call with every input runs. Its inputs and outputs are in the order of their keys."""
        feeds = {Ref.parse(name): self._accepted(key) for key, name in self.input_names.items()}
        return self._model._graph(feeds, self._fetches, (), self._subject)

    def __call__(self, /, *args: Any, **inputs: Any) -> dict[str, Tensor]:
        results = self._model._call(self._bind(args, inputs), self._fetches, (), self._subject)
        return dict(zip(self.output_names, results, strict=True))

    def feeds(self, /, *args: Any, **inputs: Any) -> dict[str, Tensor]:
        """What a call with these inputs would feed, as `Model.run` takes it."""
        return {str(ref): value for ref, (_, value) in self._bind(args, inputs).items()}

    def _bind(self, args: tuple[Any, ...], inputs: dict[str, Any]) -> dict[Ref, tuple[Spec, Tensor]]:
        if args:
            if len(args) > 1 or inputs or len(self._inputs) != 1:
                raise InvalidArgumentError(f"pass the inputs by name to {self}")
            inputs = {next(iter(self._inputs)): args[0]}
        if inputs.keys() != self._inputs.keys():
            inputs = self._completed(inputs)
        feeds = {}
        for key, name in self.input_names.items():
            if key in inputs:
                spec = self._accepted(key)
                feeds[Ref.parse(name)] = spec, convert_to_spec(inputs[key], spec, f"{self._subject}: the input {key!r}")
        return feeds

    def _accepted(self, key: str) -> Spec:
        """As in TensorFlow, it is the placeholder's shape that binds, and not the one that the signature declares."""
        name, declared = self._inputs[key]
        spec = self._model.spec_of(name) or (declared and Spec(declared.dtype))
        if spec is None:
            raise InvalidArgumentError(f"{self._subject} does not say what type its input {key!r} has")
        return spec

    def _completed(self, given: dict[str, Any]) -> dict[str, Any]:
        """`given` with its defaults, and with sparse and composite values taken apart."""
        inputs = {key: to_array(value) for key, value in self._defaults.items() if key in self._inputs}
        for key, value in given.items():
            parts = [] if key in self._inputs else [part for part in self._inputs if part.rpartition("/")[0] == key]
            if hasattr(value, "dense_shape"):
                value = [getattr(value, part) for part in _SPARSE_PARTS] if parts else value
            is_whole = parts and isinstance(value, tuple | list) and len(value) == len(parts)
            inputs.update(zip(parts, value, strict=True) if is_whole else [(key, value)])
        unknown = [key for key in inputs if key not in self._inputs]
        missing = [k for k, name in self.input_names.items() if k not in inputs and not self._model._has_default(name)]
        if unknown or missing:
            problems = [*[f"it has no input {key!r}" for key in unknown], *[f"{key!r} is missing" for key in missing]]
            raise InvalidArgumentError(f"wrong inputs for {self}: {'; '.join(problems)}")
        return inputs

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{key}: {spec}" for key, spec in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<Signature {self.name}({inputs}) -> ({outputs})>"
