"""What a model offers and whether tfio can run it, found without reading a weight or building a graph."""

import collections
from collections.abc import Sequence
from typing import Any

from tfio.checkpoint.source import Source
from tfio.errors import OpError
from tfio.runtime.core import Spec
from tfio.runtime.importer import catalog
from tfio.runtime.importer.endpoints import likely_inputs, likely_outputs
from tfio.runtime.importer.model import Model
from tfio.runtime.importer.model_files import GRAPH_DEF, ModelFiles, has_graph, read_source
from tfio.runtime.importer.nodes import Ref
from tfio.runtime.importer.signatures import Signature

_MAX_GUESSES = 20


def describe(source: Source) -> dict[str, Any] | None:
    """The model that a checkpoint belongs to, as JSON values, or None if it has no graph.

    `runnable` is null for a training graph with ops that tfio lacks: that depends on what is fed and fetched.
    """
    if not has_graph(source):
        return None
    files = read_source(source)
    return {"kind": files.kind, "graphs": [_describe_graph(files, meta) for meta in files.meta_graphs]}


def _describe_graph(files: ModelFiles, meta: Any) -> dict[str, Any]:
    model, graph_def = Model(files, meta, None), meta.graph_def
    functions = graph_def.library.function
    counts = collections.Counter(
        node.op for nodes in (graph_def.node, *[f.node_def for f in functions]) for node in nodes
    )
    described: dict[str, Any] = {
        "tags": sorted(model.tags),
        "tensorflow_version": meta.meta_info_def.tensorflow_version or None,
        "ops": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "signatures": {name: _describe_signature(model, each) for name, each in model.signatures.items()},
    }
    if verdicts := described["signatures"].values():
        return described | {
            "runnable": all(verdict["runnable"] for verdict in verdicts),
            "unsupported_ops": sorted({op for verdict in verdicts for op in verdict["unsupported_ops"]}),
        }
    inputs, outputs = likely_inputs(graph_def), likely_outputs(graph_def)
    verdict = _verdict(model, inputs, outputs)
    if files.kind != GRAPH_DEF and not verdict["runnable"]:
        verdict["runnable"] = None
    guesses = {
        side: {name: _describe_tensor(name, _spec_or_none(model, name)) for name in names[:_MAX_GUESSES]}
        for side, names in (("likely_inputs", inputs), ("likely_outputs", outputs))
    }
    return described | guesses | verdict


def _describe_signature(model: Model, signature: Signature) -> dict[str, Any]:
    sides = {"inputs": signature._inputs, "outputs": signature._outputs}
    return {
        "method": signature.method_name,
        **{
            side: {
                key: _describe_tensor(name, spec or _spec_or_none(model, name)) for key, (name, spec) in infos.items()
            }
            for side, infos in sides.items()
        },
        **_verdict(model, list(signature.input_names.values()), list(signature.output_names.values())),
    }


def _verdict(model: Model, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, Any]:
    """`problem` is the error that a run would meet, if that is not just a matter of ops."""
    unsupported, problem = {}, None
    try:
        body = model._program.body(list(map(Ref.parse, inputs)), list(map(Ref.parse, outputs)))
        unsupported = catalog.unsupported(body.nodes)
        unsupported |= catalog.unsupported(model._state.obstacles(body))
    except OpError as error:
        problem = str(error)
    return {"runnable": not unsupported and not problem, "unsupported_ops": sorted(unsupported), "problem": problem}


def _spec_or_none(model: Model, name: str) -> Spec | None:
    try:
        return model.spec_of(name)
    except OpError:  # the verdict tells of it
        return None


def _describe_tensor(name: str, spec: Spec | None) -> dict[str, Any]:
    return {"tensor": name, "dtype": spec and spec.dtype.name, "shape": spec and spec.shape}
