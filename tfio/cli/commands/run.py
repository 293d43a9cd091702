"""`tfio run`: a model's outputs for inputs from files."""

from __future__ import annotations

import base64
import contextlib
import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from tfio._text import format_shape
from tfio.cli import models, output
from tfio.errors import AlreadyExistsError, InvalidArgumentError
from tfio.filesystems import Location

if TYPE_CHECKING:
    from tfio.runtime.core import Tensor
    from tfio.runtime.profiling import Profiler


@click.command()
@output.path_argument("model")
@output.path_argument("inputs", nargs=-1)
@click.option("--input", "-i", "more_inputs", multiple=True, metavar="INPUT", help="The same as an argument.")
@models.selection_options
@models.checkpoint_option
@click.option("--output", "-o", "destination", type=click.Path(), help="Write the outputs to a .npz or .json file.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--device", metavar="NAME", help="Such as GPU:0.  [default: the CPU]")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after this long.")
@click.option("--profile", is_flag=True, help="Run op by op, and list where the time goes on standard error.")
@output.json_option
def command(
    model: str,
    inputs: tuple[str, ...],
    more_inputs: tuple[str, ...],
    tags: str | None,
    signature: str | None,
    fetches: tuple[str, ...],
    checkpoint: str | None,
    destination: str | None,
    overwrite: bool,
    device: str | None,
    timeout: float | None,
    profile: bool,
    as_json: bool,
) -> None:
    """Run a SavedModel, a .meta graph with its checkpoint, or a frozen graph.

    \b
    Each of INPUTS is one of:
      NAME=FILE   an input or any tensor, from npy, npz, JSON, an image or raw bytes
      NAME=VALUE  the same from JSON, as in x='[[1, 2]]', or from text if it takes a string
      FILE        an npz or JSON file of inputs by name, or the only input
    """
    from tfio import runtime as rt
    from tfio.runtime.importer import load
    from tfio.runtime.importer.input_files import read_arguments
    from tfio.runtime.importer.selection import Selection
    from tfio.runtime.profiling import Profiler

    target = _checked_target(destination, overwrite)
    profiler = Profiler()
    with rt.timeout(timeout):
        start = time.perf_counter()
        selection = Selection(load(model, tags, device, checkpoint=checkpoint), signature, fetches)
        loaded = time.perf_counter()
        values = read_arguments([*inputs, *more_inputs], selection)
        with profiler if profile else contextlib.nullcontext():
            results = selection.run(values)
    if profile:
        _print_profile(profiler, loaded - start)
    if target is not None:
        _write(target, results, overwrite)
    if as_json:
        output.print_json(_as_json(results))
    else:
        _print_results(results, with_values=target is None)


def _checked_target(destination: str | None, overwrite: bool) -> Location | None:
    if destination is None:
        return None
    target = Location(destination)
    if not target.name.lower().endswith((".npz", ".json")):
        raise InvalidArgumentError(f"{target}: outputs are written as .npz or .json; end the name in one of those")
    if not overwrite and target.exists():
        raise AlreadyExistsError(f"{target} already exists; pass --overwrite to replace it")
    return target


def _write(target: Location, results: Mapping[str, Tensor], overwrite: bool) -> None:
    if target.name.lower().endswith(".npz"):
        from tfio.checkpoint.saving import save

        save(target, results, overwrite=overwrite)
    else:
        target.parent.makedirs()
        target.write_bytes(json.dumps(output.spell_non_finite(_as_json(results))).encode(), overwrite)


def _as_json(results: Mapping[str, Tensor]) -> dict[str, Any]:
    return {key: _plain(key, tensor.numpy().tolist()) for key, tensor in results.items()}


def _plain(key: str, value: Any) -> Any:
    """Bytes that are not UTF-8 become {"b64": ...}, as in TensorFlow Serving, and complex numbers become pairs."""
    if isinstance(value, list):
        return [_plain(key, item) for item in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(value).decode()}
    if not isinstance(value, int | float | complex):
        raise InvalidArgumentError(f"the output {key!r} is a list or a resource, which JSON cannot hold")
    return [value.real, value.imag] if isinstance(value, complex) else value


def _print_results(results: Mapping[str, Tensor], with_values: bool) -> None:
    import numpy as np

    for key, tensor in results.items():
        array = tensor.numpy()
        output.echo(f"{key}  {tensor.dtype}{format_shape(array.shape)}", bold=with_values)
        if with_values:
            for line in np.array2string(array, output.terminal_width(), threshold=200).splitlines():
                output.echo(line)


def _print_profile(profiler: Profiler, loading: float) -> None:
    total = sum(profiler.seconds.values())
    lines = [f"loading took {loading * 1000:,.1f} ms, and the ops {total * 1000:,.1f} ms"]
    for name, seconds in sorted(profiler.seconds.items(), key=lambda item: -item[1]):
        lines.append(f"{seconds * 1000:10,.2f} ms {seconds / total:6.1%} {profiler.calls[name]:8,} x {name}")
    output.notice("\n".join(lines))
