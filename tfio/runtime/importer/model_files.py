"""Finds and parses the files of a model: a SavedModel, a meta graph with its checkpoint, or a GraphDef."""

import contextlib
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

from tfio.checkpoint import folders
from tfio.checkpoint.file_names import INDEX, META, VARIABLES, split_step
from tfio.checkpoint.resolution import resolve
from tfio.checkpoint.source import NO_VARIABLES, V1, V2, Source
from tfio.errors import DataLossError, InvalidArgumentError, NotFoundError
from tfio.filesystems import Location, PathLike
from tfio.proto import files
from tfio.proto.graph import GraphDef, MetaGraphDef, SavedModel

SAVED_MODEL, META_GRAPH, GRAPH_DEF = "SavedModel", "MetaGraphDef", "GraphDef"

_log = logging.getLogger("tfio")


class ModelFiles(NamedTuple):
    """A bare GraphDef is given as a meta graph that has nothing else."""

    kind: str
    file: Location
    meta_graphs: list[Any]
    checkpoint: Source | None

    @property
    def folder(self) -> Location:
        return self.file.parent

    @property
    def label(self) -> str:
        return (self.folder if self.kind == SAVED_MODEL else self.file).url

    def choose(self, tags: str | Iterable[str] | None) -> Any:
        """The meta graph with exactly these tags. Without any, the only one, or else the one for serving.

        A TF Hub module has its graph for serving under no tags.
        """
        if tags is None and len(self.meta_graphs) == 1:
            return self.meta_graphs[0]
        by_tags = {frozenset(meta_graph.meta_info_def.tags): meta_graph for meta_graph in reversed(self.meta_graphs)}
        if tags is None:
            tags = () if frozenset() in by_tags and frozenset({"serve"}) not in by_tags else "serve"
        wanted = frozenset(name.strip() for name in (tags.split(",") if isinstance(tags, str) else tags)) - {""}
        if wanted in by_tags:
            return by_tags[wanted]
        known = ", ".join(str(sorted(meta_graph.meta_info_def.tags)) for meta_graph in self.meta_graphs)
        raise NotFoundError(f"{self.label} has no graph with the tags {sorted(wanted)}; its sets of tags are {known}")


def read_model(path: PathLike, checkpoint: PathLike | None = None) -> ModelFiles:
    """The model at any path that `tfio.open` takes, with its own checkpoint unless another is given."""
    location = Location(path)
    try:
        if checkpoint is not None and location.name.endswith(META):  # its own checkpoint need not be there
            found = read_source(Source(NO_VARIABLES, location, location))
        else:
            found = read_source(_with_nearby_graph(resolve(location)))
    except InvalidArgumentError:
        if not (renamed := _by_content(location)):
            raise
        found = renamed
    return found if checkpoint is None else found._replace(checkpoint=resolve(checkpoint).absolute())


def _with_nearby_graph(source: Source) -> Source:
    """A checkpoint that has no `.meta` of its own takes the only one in its folder, or the last of its run."""
    if source.format not in (V1, V2) or has_graph(source):
        return source
    names = [name for name in folders.listing(source.location.parent) if name.endswith(META)]
    run, _ = folders.step_of(source)
    steps = {step: name for name in names for stem, step in [split_step(name.removesuffix(META))] if stem == run}
    if len(names) != 1 and not steps:
        return source
    graph = source.location.with_name(steps[max(steps, key=lambda step: step or 0)] if steps else names[0])
    _log.warning("%s has no graph of its own; using %s", source.prefix, graph.name)
    return source._replace(graph=graph)


def _by_content(file: Location) -> ModelFiles | None:
    """A SavedModel's graph or a meta graph under an unusual name."""
    if not file.is_file() or not file.name.endswith((".pb", ".pbtxt", ".txt")):
        return None
    for kind, message_type in ((SAVED_MODEL, SavedModel), (META_GRAPH, MetaGraphDef)):
        with contextlib.suppress(DataLossError):
            message = _parse(message_type, file)
            meta_graphs = list(message.meta_graphs) if kind == SAVED_MODEL else [message]
            if any(meta_graph.graph_def.node for meta_graph in meta_graphs):
                index = file.parent.join(VARIABLES, VARIABLES + INDEX)
                return ModelFiles(kind, file, meta_graphs, Source(V2, index.absolute()) if index.exists() else None)
    return None


def has_graph(source: Source) -> bool:
    return source.format == "graphdef" or bool(source.saved_model() or source.meta_graph())


def read_source(source: Source) -> ModelFiles:
    checkpoint = None if source.format in (NO_VARIABLES, "graphdef") else source.absolute()
    if file := source.saved_model():
        found = ModelFiles(SAVED_MODEL, file, list(_parse(SavedModel, file).meta_graphs), checkpoint)
    elif file := source.meta_graph():
        found = ModelFiles(META_GRAPH, file, [_parse(MetaGraphDef, file)], checkpoint)
    elif source.format == "graphdef":
        found = ModelFiles(GRAPH_DEF, source.location, [_Bare(_parse(GraphDef, source.location))], None)
    else:
        raise InvalidArgumentError(
            f"{source.prefix} holds weights ({source.format}) but no graph to run. A model is a SavedModel, a .meta "
            "file with its checkpoint, or a GraphDef; export one of those, or read the weights with tfio.open."
        )
    if not any(meta_graph.graph_def.node for meta_graph in found.meta_graphs):
        raise DataLossError(f"{found.file} holds no graph, so it is damaged or not a {found.kind}")
    return found


def _parse(message_type: Any, file: Location) -> Any:
    with file.open() as opened:
        files.check_size(opened.size, file.url)
        return files.parse(message_type, opened.read(0, opened.size), file.url)


class _Bare:
    """A meta graph around a GraphDef, without the copy that a real message would make."""

    _EMPTY = MetaGraphDef()

    def __init__(self, graph_def: Any) -> None:
        self.graph_def = graph_def

    def __getattr__(self, name: str) -> Any:
        return getattr(self._EMPTY, name)
