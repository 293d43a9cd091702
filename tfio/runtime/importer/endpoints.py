"""Guesses at the inputs and outputs of a graph that has no signature."""

import re
from typing import Any

from tfio.runtime.importer import catalog
from tfio.runtime.importer.nodes import Ref

_SOURCES = re.compile(r"Placeholder(V2)?|IteratorGetNext(Sync)?|QueueDequeue\w*")
_TRAINING = re.compile(r"(.*/)?(gradients|save|report_uninitialized_\w+)(_\d+)?/.*|saver_filename")
_NEVER_OUTPUTS = re.compile(r"NoOp|(Ref)?(Switch|Exit|NextIteration)|\w*Summary\w*|\w*Apply\w+|Assign\w*|Queue\w+")
_BOOKKEEPING = re.compile(
    r".*/(switch_[tf]|pred_id|[Ss]hape|[Rr]ank|Size|zeros(_like)?)(_\d+)?"
)  # made, and left unused


def likely_inputs(graph_def: Any) -> list[str]:
    """The placeholders that something uses, and the outputs of iterators and queues, which can be fed over."""
    used = {Ref.parse(text) for node in graph_def.node for text in node.input}
    sources = {node.name: at for at, node in enumerate(graph_def.node) if _is_source(node)}
    return [str(ref) for ref in sorted((x for x in used if x.node in sources), key=lambda x: (sources[x.node], x.port))]


def likely_outputs(graph_def: Any) -> list[str]:
    """The last tensors that depend on an input, apart from those of training and saving."""
    nodes = [node for node in graph_def.node if not _TRAINING.fullmatch(node.name)]
    consumers: dict[str, list[str]] = {}
    for node in nodes:
        for text in () if "Summary" in node.op else node.input:
            consumers.setdefault(Ref.parse(text.removeprefix("^")).node, []).append(node.name)
    reached = [node.name for node in nodes if _is_source(node)] or [node.name for node in nodes]
    seen = set(reached)
    for name in reached:
        reached += [other for other in dict.fromkeys(consumers.get(name, ())) if other not in seen]
        seen.update(consumers.get(name, ()))
    return [
        f"{node.name}:0"
        for node in nodes
        if node.name in seen and node.name not in consumers and not _is_source(node)
        if not (_NEVER_OUTPUTS.fullmatch(node.op) or catalog.refusal(node.op) or _BOOKKEEPING.fullmatch(node.name))
    ]


def _is_source(node: Any) -> bool:
    return bool(_SOURCES.fullmatch(node.op)) and not _TRAINING.fullmatch(node.name)
