"""Sets, each of which is the values along the last axis of a dense or a sparse tensor."""

import operator
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, Shape, Spec, op
from tfio.runtime.ops.common import SIGNED, check, unknown_dims
from tfio.runtime.ops.expansion import MAX_OBJECTS, check_count
from tfio.runtime.ops.sparse.common import check_order, check_sparse, filled, sparse_spec
from tfio.runtime.ops.sparse.rows import flatten_rows, sparse_layout

_TYPES = (*SIGNED, dtypes.uint8, dtypes.uint16, dtypes.string)
_RESULT = "result_indices: int64, result_values: T, result_shape: int64"
_OPERATIONS = {"a-b": operator.sub, "b-a": lambda a, b: b - a, "intersection": operator.and_, "union": operator.or_}


class Groups(NamedTuple):
    """The values along the last axis, by their index in the other axes."""

    members: dict[tuple[int, ...], list[Any]]
    shape: tuple[int, ...]  # of the other axes


def sparse_groups(indices: Array, values: Array, shape: Array, validate: bool) -> Groups:
    check_sparse(indices, values, shape)
    check(len(shape) >= 2, "a sparse tensor needs at least two axes")
    if validate:
        check_order(indices)
    members = defaultdict(list)
    for index, value in zip(map(tuple, indices[:, :-1].tolist()), values.tolist(), strict=True):
        members[index].append(value)
    return Groups(dict(members), tuple(shape[:-1].tolist()))


def _dense_groups(x: Array) -> Groups:
    check(x.ndim >= 2, "a tensor needs at least two axes")
    rows = x.reshape(-1, x.shape[-1]).tolist() if check_count(x.size, MAX_OBJECTS) else []
    return Groups(dict(zip(np.ndindex(x.shape[:-1]), rows, strict=True)) if rows else {}, x.shape[:-1])


def _combine(a: Groups, b: Groups, name: str, dtype: np.dtype) -> tuple[Array, Array, list[int]]:
    check(name.lower() in _OPERATIONS, f"{name!r} is not one of {', '.join(_OPERATIONS)}")
    check(a.shape == b.shape, f"the sets are laid out as {list(a.shape)} and {list(b.shape)}")
    operation, places = _OPERATIONS[name.lower()], sorted(a.members.keys() | b.members.keys())
    results = [sorted(operation(set(a.members.get(at, ())), set(b.members.get(at, ())))) for at in places]
    values, splits = flatten_rows(results, dtype)
    inner, (_, width) = sparse_layout(splits)
    outer = np.array(places, np.int64).reshape(len(places), len(a.shape))
    return np.column_stack([outer[inner[:, 0]], inner[:, 1]]), values, [*a.shape, width]


@op(f"set1: T, set2: T -> {_RESULT}", T=_TYPES)
def DenseToDenseSetOperation(set1: Array, set2: Array, *, set_operation: str, validate_indices: bool = True) -> Any:
    """A sparse tensor of the "a-b", "b-a", "intersection" or "union" of each pair of sets, in order."""
    return _combine(_dense_groups(set1), _dense_groups(set2), set_operation, set1.dtype)


DenseToDenseSetOperation.shape(lambda set1, set2, **_: sparse_spec(set1.rank))


@op(f"set1: T, set2_indices: int64, set2_values: T, set2_shape: int64 -> {_RESULT}", T=_TYPES)
def DenseToSparseSetOperation(
    set1: Array,
    set2_indices: Array,
    set2_values: Array,
    set2_shape: Array,
    *,
    set_operation: str,
    validate_indices: bool = True,
) -> Any:
    """DenseToDenseSetOperation with a sparse second input."""
    set2 = sparse_groups(set2_indices, set2_values, set2_shape, validate_indices)
    return _combine(_dense_groups(set1), set2, set_operation, set1.dtype)


DenseToSparseSetOperation.shape(lambda set1, *set2, **_: sparse_spec(set1.rank))


@op(
    "set1_indices: int64, set1_values: T, set1_shape: int64, set2_indices: int64, set2_values: T, set2_shape: int64 ->"
    + _RESULT,
    T=_TYPES,
)
def SparseToSparseSetOperation(
    set1_indices: Array,
    set1_values: Array,
    set1_shape: Array,
    set2_indices: Array,
    set2_values: Array,
    set2_shape: Array,
    *,
    set_operation: str,
    validate_indices: bool = True,
) -> Any:
    """DenseToDenseSetOperation with sparse inputs."""
    set1 = sparse_groups(set1_indices, set1_values, set1_shape, validate_indices)
    set2 = sparse_groups(set2_indices, set2_values, set2_shape, validate_indices)
    return _combine(set1, set2, set_operation, set1_values.dtype)


SparseToSparseSetOperation.shape(lambda indices, values, shape, *set2, **_: sparse_spec(shape.size))


@op("set_indices: int64, set_values: T, set_shape: int64 -> size: int32", T=_TYPES)
def SetSize(set_indices: Array, set_values: Array, set_shape: Array, *, validate_indices: bool = True) -> Array:
    """The number of distinct values along the last axis of a sparse tensor."""
    members, shape = sparse_groups(set_indices, set_values, set_shape, validate_indices)
    sizes = filled(shape, 0, np.int32)
    for index, values in members.items():
        sizes[index] = len(set(values))
    return sizes


@SetSize.shape
def _size_shape(set_indices: Spec, set_values: Spec, set_shape: Spec, **_: bool) -> Shape:
    shape = set_shape.as_shape()
    return shape and shape[:-1]


@op(
    "hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64,"
    "truth_indices: int64, truth_values: T, truth_shape: int64 -> output: float32"
)
def EditDistance(
    hypothesis_indices: Array,
    hypothesis_values: Array,
    hypothesis_shape: Array,
    truth_indices: Array,
    truth_values: Array,
    truth_shape: Array,
    *,
    normalize: bool = True,
) -> Array:
    """The Levenshtein distance between the sequences along the last axes, perhaps over the length of the truth."""
    hypotheses = sparse_groups(hypothesis_indices, hypothesis_values, hypothesis_shape, validate=False)
    truths = sparse_groups(truth_indices, truth_values, truth_shape, validate=False)
    distances = filled([max(pair) for pair in zip(hypotheses.shape, truths.shape, strict=True)], 0, np.float32)
    for index in hypotheses.members.keys() | truths.members.keys():
        truth = np.array(truths.members.get(index, ()), truth_values.dtype)
        distances[index] = _levenshtein(hypotheses.members.get(index, []), truth) / (len(truth) if normalize else 1)
    return distances


EditDistance.no_grad().shape(lambda indices, values, shape, *truth, **_: unknown_dims(shape.size and shape.size - 1))


def _levenshtein(items: list[Any], truth: Array) -> Array:
    steps = row = np.arange(len(truth) + 1)
    for item in items:
        without_insertions = np.append(
            row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (truth != np.array(item, truth.dtype)))
        )
        row = np.minimum.accumulate(without_insertions - steps) + steps
    return row[-1]
