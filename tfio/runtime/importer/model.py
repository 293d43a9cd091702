"""A loaded model."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio._text import some
from tfio.checkpoint.resolution import resolve
from tfio.errors import InvalidArgumentError, UnknownNameError
from tfio.filesystems import Location, PathLike
from tfio.runtime import sandbox
from tfio.runtime.core import Graph, Spec, Tensor, placement
from tfio.runtime.core.convert import convert
from tfio.runtime.core.session import convert_to_spec
from tfio.runtime.importer import catalog, meta_graph
from tfio.runtime.importer.model_files import SAVED_MODEL, ModelFiles, read_model
from tfio.runtime.importer.nodes import Def, Ref
from tfio.runtime.importer.program import Program
from tfio.runtime.importer.signatures import Signature
from tfio.runtime.importer.state import State
from tfio.runtime.variables import Variable


def load(
    path: PathLike,
    tags: str | Iterable[str] | None = None,
    device: str | None = None,
    *,
    checkpoint: PathLike | None = None,
) -> "Model":
    """Load a SavedModel, a `.meta` graph with its checkpoint, or a GraphDef, from any path that `tfio.open` takes.

    `tags` choose among a SavedModel's graphs. `device` is where the variables live and the model runs; None is the CPU.
    `checkpoint` gives the variables' values, in place of the model's own.
    """
    files = read_model(path)
    if checkpoint is not None:
        files = files._replace(checkpoint=resolve(checkpoint).absolute())
    model = Model(files, files.choose(tags), device)
    with model._running():
        model._state.initialize()
    return model


def load_graph(path: PathLike, tags: str | Iterable[str] | None = None) -> "Model":
    """A model to look at: nothing is restored, and nothing is run."""
    files = read_model(path)
    return Model(files, files.choose(tags), None)


class _Signatures(dict[str, Signature]):
    def __missing__(self, name: str) -> Signature:
        known = f"it has {', '.join(map(repr, self))}" if self else "it has none, so name its tensors to `run`"
        raise UnknownNameError(f"the model has no signature {name!r}; {known}")


class Model:
    """What `load` gives. Only the nodes that a run needs are ever imported, so unknown ops elsewhere do no harm.

    Runs are ordinary ops to the rest of the runtime: they can be taped, traced and vectorised. Variables and tables
    keep their state from one run to the next.
    """

    def __init__(self, files: ModelFiles, meta: Any, device: str | None) -> None:
        self._files = files
        self._meta = meta
        self._folder = files.folder.absolute()
        self._program = Program(meta.graph_def, files.label, device)
        self._graphs: dict[Any, Graph] = {}
        self._specs: dict[str, Spec | None] = {}
        self._lock = threading.RLock()
        self.device = device
        self.tags = frozenset(meta.meta_info_def.tags)
        self.signatures: Mapping[str, Signature] = _Signatures(
            {name: Signature(self, name, proto) for name, proto in meta_graph.signatures(meta).items()}
        )
        if files.kind == SAVED_MODEL:
            self._point_at_assets()

    def run(self, fetches: Any, feed_dict: Mapping[str, Any] | None = None) -> Any:
        """The tensors named in the list `fetches`, computed from those fed; or one tensor, for one name.

        Any tensor outside a loop can be fed or fetched, as `node:index` or as `node` for its first output. Those inside
        a called function are named `call/node`. A node without outputs is run, and gives None.
        """
        if isinstance(fetches, str):
            return self.run([fetches], feed_dict)[0]
        feeds = {}
        for name, value in (feed_dict or {}).items():
            spec = self.spec_of(name) or Spec(convert(value).dtype)
            feeds[Ref.parse(name)] = spec, convert_to_spec(value, spec, f"the value fed to {name!r}")
        wanted = [self._fetch(name) for name in fetches]
        tensors = tuple(item for item in wanted if isinstance(item, Ref))
        targets = tuple(item for item in wanted if isinstance(item, str))
        results = iter(self._call(feeds, tensors, targets, "this run"))
        return [next(results) if isinstance(item, Ref) else None for item in wanted]

    def spec_of(self, name: str) -> Spec | None:
        """The type and shape that the graph declares for a tensor, or None if it does not tell."""
        if name not in self._specs:
            with self._lock:
                self._specs[name] = self._program.spec_of(self._program.find(name))
        return self._specs[name]

    def graph(self, fetches: Sequence[str], feeds: Sequence[str] = ()) -> Graph:
        """The graph that computes the tensors named in `fetches` from those in `feeds`. It captures the variables."""
        specs = {Ref.parse(name): self.spec_of(name) for name in feeds}
        if untyped := [str(ref) for ref, spec in specs.items() if spec is None]:
            raise InvalidArgumentError(f"{self._files.label} does not tell the type of {some(untyped)}")
        with self._lock:
            tensors = tuple(map(self._program.find, fetches))
        return self._graph({ref: spec for ref, spec in specs.items() if spec}, tensors, (), "this graph")

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model with its variables' current values: a SavedModel's folder, or the prefix of a `.meta`."""
        from tfio.runtime.importer.saving import save_model

        assets = list(meta_graph.assets(self._meta).values())
        with self._lock:
            save_model(self._files, self._state, self._program.resources, assets, Location(path), overwrite)

    @property
    def variables(self) -> list[Variable]:
        """The variables that the checkpoint restores, optimiser slots too, and any others that have been used."""
        with self._lock, self._running():
            return self._state.variables()

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self._program.resources.variables.values() if variable.trainable]

    @functools.cached_property
    def _state(self) -> State:
        return State(self._program, self._meta, self._files.checkpoint, self._files.kind == SAVED_MODEL)

    def _point_at_assets(self) -> None:
        """A remote folder stays out of the path, since its URL may hold credentials."""
        for node, filename in meta_graph.assets(self._meta).items():
            local = self._folder.local_path
            path = os.path.join(local, "assets", filename) if local else f"assets/{filename}"
            attrs = {"value": np.array(path.encode(errors="surrogateescape"), object), "dtype": dtypes.string}
            self._program.index.replace(Def(node, "Const", attrs=attrs))

    def _fetch(self, name: str) -> Ref | str:
        """A tensor, or the name of a node that is only to be run."""
        with self._lock:
            ref = self._program.find(name)
            return ref if ":" in name or catalog.has_outputs(self._program.index[ref.node]) else ref.node

    def _has_default(self, name: str) -> bool:
        with self._lock:
            return self._program.index[Ref.parse(name).node].op in ("PlaceholderWithDefault", "Const")

    def _call(
        self, feeds: Mapping[Ref, tuple[Spec, Tensor]], fetches: tuple[Ref, ...], targets: tuple[str, ...], subject: str
    ) -> Sequence[Tensor]:
        graph = self._graph({ref: spec for ref, (spec, _) in feeds.items()}, fetches, targets, subject)
        with self._running():
            return graph(*[value for _, value in feeds.values()])

    def _graph(
        self, feeds: Mapping[Ref, Spec], fetches: tuple[Ref, ...], targets: tuple[str, ...], subject: str
    ) -> Graph:
        key = tuple([(ref, spec.dtype) for ref, spec in feeds.items()]), fetches, targets
        if key not in self._graphs:
            with self._lock, self._running():
                body = self._program.body(list(feeds), fetches, targets)
                self._program.check(body, subject, self._state.obstacles(body))
                self._state.prepare(body)
                self._graphs[key] = self._program.build(body, feeds)
        return self._graphs[key]

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        scope = contextlib.nullcontext() if self.device is None else placement.device(self.device)
        with scope, sandbox.reading_from(self._folder):
            yield

    def __repr__(self) -> str:
        return f"<Model {self._files.label!r}: {self._files.kind}, signatures {list(self.signatures)}>"
