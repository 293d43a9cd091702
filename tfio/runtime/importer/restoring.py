"""Which checkpoint keys go into which resources, as the model's own restore op has it.

Names cannot tell: a TF2 key is a path through objects, and `p/part_0` is a slice of the key `p`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfio.errors import DataLossError
from tfio.runtime.importer import catalog
from tfio.runtime.importer.nodes import Def, Origins, Ref, ancestors, by_name
from tfio.runtime.importer.program import Program
from tfio.runtime.importer.regions import has_effects
from tfio.runtime.importer.resources import key_of

_READERS = ("RestoreV2", "RestoreSlice", "Restore")
_SLICE = re.compile(r"(?:\d{1,18} )+((?:-|\d{1,18},\d{1,18})(?::(?:-|\d{1,18},\d{1,18}))*)")


class Stored(NamedTuple):
    """A tensor of the checkpoint, or a part of one."""

    key: str
    region: tuple[slice, ...] = ()


class Step(NamedTuple):
    """A node that fills the resource of `maker`, and the stored values that it needs, by the tensor to feed."""

    maker: Def
    node: Def
    values: Mapping[Ref, Stored]
    is_copy: bool = False  # whether it assigns its one value as it is


def restore_steps(program: Program, saver: Any) -> Iterator[Step]:
    """What the saver's restore op does. Raises if it reads any file but the checkpoint, or writes one."""
    filename = Ref.parse(saver.filename_tensor_name)
    order = program.gather([Ref.parse(saver.restore_op_name).node], [filename])
    nodes, origin = by_name(order), Origins(order)
    readers = {n.name for n in order if n.op in _READERS and n.inputs and origin(n.inputs[0]).node not in nodes}
    others = [node for node in order if node.name not in readers]
    if refused := {op: names for op, names in catalog.unsupported(others).items() if catalog.refusal(op)}:
        raise catalog.unsupported_error(f"{program.label}: restoring its checkpoint", refused)
    contents = {name: _contents(nodes[name], nodes, origin) for name in readers}

    def data_only(name: str) -> Def | None:
        return None if name in readers or name not in nodes else Def(name, nodes[name].op, nodes[name].inputs)

    for node in filter(has_effects, others):
        sources = [nodes.get(origin(ref).node) for ref in node.inputs]
        if maker := next((source for source in sources if source and key_of(source)), None):
            refs = [ref for other in ancestors(data_only, [node.name]) for ref in other.inputs if ref.node in readers]
            if any(ref.port >= len(contents[ref.node]) for ref in refs):
                raise DataLossError(f"{program.label}: {node.name!r} takes a tensor that is not restored")
            is_copy = node.op in ("Assign", "AssignVariableOp") and origin(node.inputs[-1]).node in readers
            yield Step(maker, node, {ref: contents[ref.node][ref.port] for ref in refs}, is_copy)


def _contents(reader: Def, nodes: Mapping[str, Def], origin: Origins) -> list[Stored]:
    constants = [nodes.get(origin(ref).node) for ref in reader.inputs[1:]]
    texts = [np.ravel(node.attrs.get("value", ())) for node in constants if node and node.op == "Const"]
    if not texts or len(texts) != len(constants) or any(t.dtype != object or t.size != texts[0].size for t in texts):
        raise DataLossError(f"the {reader.op} node {reader.name!r} does not list its tensors in constants")
    slices = texts[1] if len(texts) > 1 else [b""] * len(texts[0])
    return [
        Stored(key.decode(errors="surrogateescape"), _region(text.decode(errors="replace")))
        for key, text in zip(texts[0], slices, strict=True)
    ]


def _region(text: str) -> tuple[slice, ...]:
    """From the whole shape and then an extent for each axis, as in `10 4 0,5:-`."""
    if not text:
        return ()
    match = _SLICE.fullmatch(text)
    if match is None:
        raise DataLossError(f"{text!r} does not describe a slice of a tensor")
    extents = [None if part == "-" else tuple(map(int, part.split(","))) for part in match[1].split(":")]
    return tuple(slice(extent[0], sum(extent)) if extent else slice(None) for extent in extents)
