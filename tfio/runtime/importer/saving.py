"""Writes a loaded model again, with the same graph and with its variables and tables as they are now."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfio.checkpoint import file_names
from tfio.checkpoint.opening import Checkpoint
from tfio.checkpoint.saving import save
from tfio.checkpoint.source import V1, V2
from tfio.checkpoint.values import Borrowed
from tfio.errors import AlreadyExistsError, FailedPreconditionError, OpError, UnimplementedError
from tfio.filesystems import Location
from tfio.runtime import sandbox
from tfio.runtime.core import ops
from tfio.runtime.core.dispatch import EAGER, using
from tfio.runtime.importer import meta_graph
from tfio.runtime.importer.model_files import GRAPH_DEF, SAVED_MODEL
from tfio.runtime.importer.resources import Resources, key_of
from tfio.runtime.importer.runner import Runner
from tfio.runtime.importer.state import State

_ASSET_FOLDERS = ("assets", "assets.extra")
_KERAS_METADATA = "keras_metadata.pb"

_log = logging.getLogger("tfio")


def save_model(runner: Runner, target: Location, overwrite: bool) -> None:
    """The graph's file goes last, so that a save that fails leaves nothing that could be taken for a model."""
    files, state = runner.files, runner.state
    if state.source is None:
        raise FailedPreconditionError(f"{files.label} has no checkpoint, and so no variables to save")
    if files.kind == SAVED_MODEL:
        graph, prefix = target / files.file.name, target.join(file_names.VARIABLES, file_names.VARIABLES)
        names = [*[f"assets/{name}" for name in meta_graph.assets(runner.meta).values()], *_other_files(files.folder)]
        copies = {sandbox.confine(target, name): sandbox.confine(files.folder, name) for name in names}
        is_taken = target.exists() and bool(target.listdir())
    else:
        graph, prefix, copies = target.plus(".pb" if files.kind == GRAPH_DEF else file_names.META), target, {}
        is_taken = graph.exists() or prefix.plus(file_names.INDEX).exists()
    if is_taken and not overwrite:
        raise AlreadyExistsError(f"{target} already exists; pass overwrite=True to replace it")
    if state.source.format == V1:
        _log.warning("%s restores V1 checkpoints, so TensorFlow needs a new Saver for the V2 one at %s", graph, prefix)

    contents = {destination: source.read_bytes() for destination, source in copies.items()}
    contents[graph] = files.file.read_bytes()
    with Checkpoint(state.source) as original:
        values = {key: Borrowed(original, key) for key in original} | _current_values(
            state, runner.program.resources, original
        )
        save(prefix, values, V2, overwrite)
    for destination, data in contents.items():
        destination.parent.makedirs()
        destination.write_bytes(data, overwrite)


def _other_files(folder: Location) -> Iterator[str]:
    """What a SavedModel holds besides its graph's own assets. The fingerprint is left out, as it would be wrong."""
    if (folder / _KERAS_METADATA).exists():
        yield _KERAS_METADATA
    for subfolder in _ASSET_FOLDERS:
        with contextlib.suppress(OpError):  # it is absent, or the server does not list
            yield from (
                f"{subfolder}/{name}"
                for name in (folder / subfolder).listdir()
                if folder.join(subfolder, name).is_file()
            )


def _current_values(state: State, resources: Resources, original: Checkpoint) -> dict[str, Any]:
    """By checkpoint key. Resources that were never filled cannot have changed."""
    values: dict[str, Any] = {}
    with using(EAGER):
        for step in state.steps:
            key = key_of(step.maker)
            parts = list(step.values.values())
            if key in resources.variables and step.is_copy:
                variable, [part] = resources.variables[key], parts
                if not ops.VarIsInitializedOp(variable.handle):
                    continue
                if part.region:
                    if part.key not in values:
                        values[part.key] = np.array(original[part.key])
                    values[part.key][part.region] = variable.numpy()
                else:
                    values[part.key] = variable.read_value()
            elif key in resources.tables and step.node.op.startswith("LookupTableImport") and len(parts) == 2:
                types = {"Tkeys": step.node.attrs["Tin"], "Tvalues": step.node.attrs["Tout"]}
                exported = ops.LookupTableExportV2(resources.tables[key], **types)
                values.update(zip([part.key for part in parts], exported, strict=True))
            elif key in resources.variables and parts:
                raise UnimplementedError(f"the variable {step.maker.name!r} is stored in a form that tfio cannot write")
    return values
