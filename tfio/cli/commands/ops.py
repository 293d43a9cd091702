"""`tfio ops`: the registry of ops."""

from __future__ import annotations

import fnmatch
import inspect
from typing import TYPE_CHECKING, Any

import click

from tfio.cli import output

if TYPE_CHECKING:
    from tfio.runtime.core import Op


@click.command()
@click.argument("patterns", nargs=-1)
@output.json_option
def command(patterns: tuple[str, ...], as_json: bool) -> None:
    """List the ops that tfio runs, or those that match PATTERNS: text in a name, or a glob for one.

    An op's exact name shows its arguments, attributes and documentation.
    """
    from tfio import runtime as rt

    names = rt.list_ops()
    exact = [pattern for pattern in patterns if pattern in names]
    if patterns and len(exact) < len(patterns):
        globs = [pattern.lower() if "*" in pattern else f"*{pattern.lower()}*" for pattern in patterns]
        names = [name for name in names if any(fnmatch.fnmatchcase(name.lower(), glob) for glob in globs)]
        exact = []
    if not names:
        rt.get_op(patterns[0])  # raises, with the nearest names
    chosen = {name: rt.get_op(name) for name in exact or names}
    if as_json:
        output.print_json({"ops": [_as_json(name, op) for name, op in chosen.items()]})
    elif exact:
        for op in chosen.values():
            output.echo(repr(op), bold=True)
            for line in inspect.cleandoc(op.doc).splitlines():
                output.echo(f"  {line}")
    else:
        rows = [[name, _summary(op) if name == op.name else f"As {op.name}."] for name, op in chosen.items()]
        output.print_table(["op", "gives"], rows)


def _summary(op: Op) -> str:
    return op.doc.strip().partition("\n")[0]


def _as_json(name: str, op: Op) -> dict[str, Any]:
    return {
        "name": name,
        "same_as": None if name == op.name else op.name,
        "inputs": list(map(str, op.inputs)),
        "outputs": list(map(str, op.outputs)),
        "attributes": list(map(str, op.attributes.values())),
        "stateful": bool(op.state),
        "doc": inspect.cleandoc(op.doc),
    }
