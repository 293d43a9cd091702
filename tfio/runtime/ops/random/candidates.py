"""Sampling a few classes to stand for them all, as the sampled softmax and noise-contrastive losses do."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, op
from tfio.runtime.core.deadline import check_deadline
from tfio.runtime.ops.common import check
from tfio.runtime.ops.expansion import MAX_OBJECTS, check_count
from tfio.runtime.ops.random.philox import Philox
from tfio.runtime.ops.random.stateful import reserve, seeded

_SAMPLER = (
    "true_classes: int64 -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
)
_BLOCKS_PER_CANDIDATE = 512  # of the stream, as in TensorFlow
_BATCH = 256  # candidates that are drawn at once


def _check_classes(true_classes: Array, num_true: int) -> None:
    check(true_classes.shape[1:] == (num_true,), f"true_classes must be a matrix with {num_true} columns")


def _sample(
    true_classes: Array,
    draw: Callable[[Philox], Array],
    chance: Callable[[Array], Array],
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
) -> tuple[Array, Array, Array]:
    """`draw(stream)` makes a batch of classes out of two words each, and `chance` gives classes' probabilities."""
    _check_classes(true_classes, num_true)
    check(range_max > 0 and 0 < num_sampled <= (range_max if unique else math.inf), "there are too few classes")
    check(((true_classes >= 0) & (true_classes < range_max)).all(), f"a true class is outside [0, {range_max})")

    def draws(stream: Philox) -> Iterator[int]:
        while True:
            check_deadline()
            yield from draw(stream).tolist()
            stream = stream.skipped(_BATCH // 2)

    chosen: dict[int, int] = {}
    stream = reserve(seed, seed2, check_count(num_sampled, MAX_OBJECTS) * _BLOCKS_PER_CANDIDATE)
    for tries, candidate in enumerate(draws(stream), 1):
        chosen[candidate if unique else tries] = candidate
        if len(chosen) == num_sampled:
            break

    def expected(classes: Array) -> Array:
        return chance(classes) * tries if tries == num_sampled else -np.expm1(tries * np.log1p(-chance(classes)))

    sampled = np.array(list(chosen.values()))
    return sampled, expected(true_classes), expected(sampled)


def _sampler(kernel: Any) -> Any:
    sampler = seeded(_SAMPLER)(kernel)
    sampler.shape(lambda true_classes, *, num_sampled, **_: ((num_sampled,), true_classes.shape, (num_sampled,)))
    return sampler


@_sampler
def UniformCandidateSampler(
    true_classes: Array, *, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: int = 0, seed2: int = 0
) -> Any:
    """Classes that are all equally likely, and how often they and the true ones are expected among the samples."""
    sizes = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
    return _sample(
        true_classes,
        lambda stream: stream.integers(np, _BATCH, 8) % range_max,
        lambda classes: np.full(classes.shape, 1 / range_max),
        unique=unique,
        seed=seed,
        seed2=seed2,
        **sizes,
    )


@_sampler
def LogUniformCandidateSampler(
    true_classes: Array, *, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: int = 0, seed2: int = 0
) -> Any:
    """UniformCandidateSampler for classes that follow Zipf's law, as words in order of frequency do."""
    sizes = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
    span = np.log1p(range_max)
    return _sample(
        true_classes,
        lambda stream: (np.exp(stream.uniform(np, _BATCH, dtypes.float64) * span).astype(np.int64) - 1) % range_max,
        lambda classes: np.log((classes + 2) / (classes + 1)) / span,
        unique=unique,
        seed=seed,
        seed2=seed2,
        **sizes,
    )


@op(
    "true_classes: int64, sampled_candidates: int64 -> indices: int32, ids: int64, weights: float32",
    ignored=["seed", "seed2"],
)
def ComputeAccidentalHits(true_classes: Array, sampled_candidates: Array, *, num_true: int) -> Any:
    """The row of each true class that was also sampled, its last place among the samples, and the lowest float."""
    _check_classes(true_classes, num_true)
    check(sampled_candidates.ndim == 1, "sampled_candidates must be a vector")
    places = {candidate: place for place, candidate in enumerate(sampled_candidates.tolist())}
    hits = np.isin(true_classes, sampled_candidates)
    ids = [places[candidate] for candidate in true_classes[hits].tolist()]
    return hits.nonzero()[0], ids, np.full(len(ids), np.finfo(np.float32).min)


ComputeAccidentalHits.shape(lambda *inputs, **_: ((None,),) * 3)
