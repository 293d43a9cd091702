"""Decoding the [time, batch, classes] logits of models trained by connectionist temporal classification."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, Spec, op
from tfio.runtime.core.deadline import check_deadline
from tfio.runtime.ops.common import check

MAX_BEAM_WIDTH = 1 << 16

_INPUTS = "inputs: T, sequence_length: int32"
_TYPES = (dtypes.float32, dtypes.float64)
_SPARSE_SHAPES = (None, 2), (None,), (2,)

Labels = tuple[int, ...]


def sequences_of(inputs: Array, lengths: Array) -> Iterator[np.ndarray]:
    """The [steps, classes] logits of each sequence."""
    check(inputs.ndim == 3 and len(inputs) and inputs.shape[2], "the inputs must be [time, batch, classes], not empty")
    check(lengths.shape == inputs.shape[1:2], "there must be one length for each sequence")
    check((lengths <= len(inputs)).all(), f"a sequence's length exceeds the {len(inputs)} steps given")
    return (inputs[: max(length, 0), row] for row, length in enumerate(lengths))


def _merged(labels: Sequence[int]) -> list[int]:
    return [label for label, _ in itertools.groupby(labels)]


def _sparse(rows: Sequence[Sequence[int]]) -> tuple[Array, Array, Array]:
    """Rows of labels as the indices, values and shape of a sparse tensor."""
    indices = [(row, column) for row, labels in enumerate(rows) for column in range(len(labels))]
    return np.reshape(indices, (-1, 2)), list(itertools.chain(*rows)), (len(rows), max(map(len, rows), default=0))


@op(f"{_INPUTS} -> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T", T=_TYPES)
def CTCGreedyDecoder(inputs: Array, lengths: Array, *, merge_repeated: bool = False, blank_index: int = -1) -> Any:
    """The best class of each step, without blanks, and minus the sum of their logits."""
    sequences, classes = list(sequences_of(inputs, lengths)), inputs.shape[2]
    check(-classes <= blank_index < classes, f"blank_index is out of range for {classes} classes")
    paths = [logits.argmax(1).tolist() for logits in sequences]
    paths = list(map(_merged, paths)) if merge_repeated else paths
    rows = [[label for label in path if label != blank_index % classes] for path in paths]
    return *_sparse(rows), np.reshape([-logits.max(1).sum() for logits in sequences], (-1, 1))


CTCGreedyDecoder.no_grad().shape(lambda inputs, lengths, **attrs: (*_SPARSE_SHAPES, (lengths.size, 1)))


class _Beam(NamedTuple):
    """The log-probabilities of the paths that spell some labels: all of them, and by what they end in."""

    total: float
    in_blank: float
    in_label: float


def _advance(beams: dict[Labels, _Beam], step: np.ndarray, width: int) -> dict[Labels, _Beam]:
    """The best beams, best first, after a step with these log-probabilities. The last class is the blank."""

    def extended(labels: Labels) -> np.ndarray:
        scores = beams[labels].total + step[:-1]
        if labels:  # to repeat a label, a path must pass through a blank
            scores[labels[-1]] = beams[labels].in_blank + step[labels[-1]]
        return scores

    kept, children = {}, collections.defaultdict(list)
    for labels, beam in beams.items():
        in_blank, in_label = beam.total + step[-1], beam.in_label + step[labels[-1] if labels else -1]
        if labels and labels[:-1] in beams:
            in_label = np.logaddexp(in_label, extended(labels[:-1])[labels[-1]])
            children[labels[:-1]].append(labels[-1])
        kept[labels] = _Beam(np.logaddexp(in_blank, in_label), in_blank, in_label)
    heap = sorted((beam.total, labels) for labels, beam in kept.items())

    def floor() -> float:
        return heap[0][0] if len(heap) == width else -np.inf

    abandoned = set()  # as in TensorFlow, a beam that is pushed out before its parent's turn does not grow
    for labels, beam in beams.items():
        if labels in abandoned or beam.total <= floor():
            continue
        scores = extended(labels)
        for label in sorted({*np.flatnonzero(scores > floor()).tolist(), *children[labels]}):
            if (child := (*labels, label)) in kept:
                continue
            if scores[label] <= floor():
                abandoned.add(child)
                continue
            if len(heap) == width:
                del kept[heapq.heappop(heap)[1]]
            heapq.heappush(heap, (scores[label], child))
            kept[child] = _Beam(scores[label], -np.inf, scores[label])
    return {labels: kept[labels] for _, labels in sorted(heap, reverse=True)}


def _beam_search(logits: np.ndarray, width: int) -> tuple[list[Labels], list[float]]:
    """The likeliest label sequences, best first, and their log-probabilities."""
    beams: dict[Labels, _Beam] = {(): _Beam(0, 0, -np.inf)}
    for step in logits - np.logaddexp.reduce(logits.astype(float), 1, keepdims=True):
        check_deadline()
        beams = _advance(beams, step, width)
    return list(beams), [beam.total for beam in beams.values()]


@op(
    f"{_INPUTS} -> decoded_indices: top_paths*int64, decoded_values: top_paths*int64, decoded_shape: top_paths*int64,"
    " log_probability: T",
    T=_TYPES,
)
def CTCBeamSearchDecoder(
    inputs: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> Any:
    """The likeliest label sequences that a beam search finds, and their log-probabilities."""
    check(0 < top_paths <= beam_width <= MAX_BEAM_WIDTH, f"it needs 0 < top_paths <= beam_width <= {MAX_BEAM_WIDTH}")
    found = [_beam_search(logits, beam_width) for logits in sequences_of(inputs, lengths)]
    check(all(len(beams) >= top_paths for beams, _ in found), f"a sequence has fewer than {top_paths} paths")
    tidy = _merged if merge_repeated else list
    paths = [_sparse([tidy(beams[rank]) for beams, _ in found]) for rank in range(top_paths)]
    return *zip(*paths, strict=True), np.reshape([scores[:top_paths] for _, scores in found], (-1, top_paths))


@CTCBeamSearchDecoder.no_grad().shape
def _beams_shape(inputs: Spec, lengths: Spec, *, top_paths: int, **attrs: Any) -> Any:
    return *[[shape] * top_paths for shape in _SPARSE_SHAPES], (lengths.size, top_paths)
