"""What the commands on models share: options, and the account of a model that `inspect` prints."""

from collections.abc import Mapping
from typing import Any

import click

from tfio._text import plural
from tfio.cli import output
from tfio.cli.output import F

_OPS_SHOWN = 12

checkpoint_option = click.option(
    "--checkpoint", type=click.Path(readable=False), help="Take the variables' values from this checkpoint."
)


def selection_options(command: F) -> F:
    """The options that choose a part of a model."""
    options = [
        click.option("--tags", metavar="TAG,...", help="A SavedModel's graph.  [default: the only one, or serve]"),
        click.option(
            "--signature", "-s", metavar="NAME", help="A signature or saved function.  [default: the usual one]"
        ),
        click.option("--fetch", "-f", "fetches", multiple=True, metavar="NAME", help="An output, or any tensor."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def print_overview(model: Mapping[str, Any]) -> None:
    """Print what `importer.overview.describe` gives."""
    for graph in model["graphs"]:
        facts = [f"tags {', '.join(graph['tags'])}"] if graph["tags"] else []
        facts += [f"TensorFlow {graph['tensorflow_version']}"] if graph["tensorflow_version"] else []
        facts.append(plural(sum(graph["ops"].values()), "node"))
        output.echo()
        output.echo(f"{model['kind']}  ({'; '.join(facts)})", bold=True)
        for kind in ("signature", "function"):
            for name, entry in graph[f"{kind}s"].items():
                output.echo(f"  {kind} {name}: {_verdict(entry)}")
                _print_tensors({"input": entry["inputs"], "output": entry["outputs"]})
        if "likely_inputs" in graph:
            output.echo(f"  no signature: {_verdict(graph)}")
            _print_tensors({"likely input": graph["likely_inputs"], "likely output": graph["likely_outputs"]})
        counts = [f"{op} {count:,}" for op, count in graph["ops"].items()]
        rest = [f"and {len(counts) - _OPS_SHOWN} more (see --json)"] if len(counts) > _OPS_SHOWN else []
        output.echo(f"  ops: {', '.join(counts[:_OPS_SHOWN] + rest)}")


def _verdict(part: Mapping[str, Any]) -> str:
    if part["runnable"]:
        return "tfio can run it"
    reason = part["problem"] or f"unsupported ops {', '.join(part['unsupported_ops'])}"
    return f"tfio cannot run {'all of ' if part['runnable'] is None else ''}it ({reason})"


def _print_tensors(sides: Mapping[str, Mapping[str, Any]]) -> None:
    for side, tensors in sides.items():
        for key, tensor in tensors.items():
            sizes = ["..."] if tensor["shape"] is None else ["?" if n is None else str(n) for n in tensor["shape"]]
            spec = f"  {tensor['dtype']}[{', '.join(sizes)}]" if tensor["dtype"] else ""
            is_plain = tensor["tensor"] == key or tensor["tensor"].startswith("<")  # the importer's own names
            output.echo(f"    {side} {key}{spec}" + ("" if is_plain else f"  ({tensor['tensor']})"))
