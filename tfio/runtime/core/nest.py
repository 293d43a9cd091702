"""Nested lists, tuples and dictionaries, as flat leaves and a hashable structure."""

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

Structure = Any  # LEAF, None, or (what rebuilds it, keys, children)

LEAF = "leaf"


class Composite:
    """An object that stands for some tensors, and so can pass through traces, branches and loops."""

    @abc.abstractmethod
    def _parts(self) -> Sequence[Any]: ...

    @abc.abstractmethod
    def _with_parts(self, parts: Sequence[Any]) -> Self: ...


def flatten(value: Any) -> tuple[list[Any], Structure]:
    """The leaves, with dictionaries in key order, and what `unflatten` needs. None is structure, not a leaf."""
    leaves: list[Any] = []
    return leaves, _take_leaves(value, leaves)


def _take_leaves(value: Any, leaves: list[Any]) -> Structure:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return dict, tuple(value), tuple([_take_leaves(value[key], leaves) for key in sorted(value, key=str)])
    if isinstance(value, list | tuple):
        return type(value), None, tuple([_take_leaves(item, leaves) for item in value])
    if isinstance(value, Composite):
        return value._with_parts, None, tuple([_take_leaves(part, leaves) for part in value._parts()])
    leaves.append(value)
    return LEAF


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _put_leaves(structure, iter(leaves))


def _put_leaves(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return None
    if structure == LEAF:
        return next(leaves)
    kind, keys, children = structure
    items = [_put_leaves(child, leaves) for child in children]
    if keys is not None:
        return dict.fromkeys(keys) | dict(zip(sorted(keys, key=str), items, strict=True))  # in the order given
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    leaves, structure = flatten(value)
    return unflatten(structure, map(function, leaves))


def outline(structure: Structure) -> Structure:
    """A structure without the order of keys or the difference between lists and tuples, for comparing."""
    if structure is None or structure == LEAF:
        return structure
    _, keys, children = structure
    return keys and frozenset(keys), tuple(map(outline, children))


def leaves_like(value: Any, model: Any) -> list[Any]:
    """The part of `value` that goes with each leaf of `model`. A part may be a list itself; None stands for all."""
    if model is None:
        return []
    if isinstance(model, Mapping):
        keys = sorted(model, key=str)
        model, value = [model[key] for key in keys], None if value is None else [value[key] for key in keys]
    if not isinstance(model, list | tuple):
        return [value]
    pairs = zip([None] * len(model) if value is None else value, model, strict=True)
    return [leaf for part, item in pairs for leaf in leaves_like(part, item)]


def as_sequence(result: Any, length: int) -> Any:
    """The results of a function that gives `length` of them, and may give a single one bare."""
    return [result] if length == 1 and not (isinstance(result, list | tuple) and len(result) == 1) else result
