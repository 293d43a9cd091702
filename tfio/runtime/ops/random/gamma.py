"""Gamma numbers by Marsaglia and Tsang's method of rejection, reading the stream as TensorFlow does."""

from collections.abc import Callable

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array
from tfio.runtime.ops.random.philox import BLOCKS_PER_SAMPLE, Philox, to_normal, to_uniform


def gamma(stream: Philox, alphas: Array, each: int) -> Array:
    """[each, len(alphas)] samples. Those whose concentration is not positive and finite are NaN."""
    alpha = alphas.astype(np.float64).repeat(each)
    offsets = np.arange(len(alpha)) * BLOCKS_PER_SAMPLE
    uniform = _drawing(stream, offsets, lambda words: to_uniform(words, dtypes.float64))
    normal = _drawing(stream, offsets, lambda words: to_normal(np, words, dtypes.float64))
    samples = np.full(len(alpha), np.nan)
    exponential = np.flatnonzero(alpha == 1)
    samples[exponential] = -np.log1p(-uniform(exponential))

    d = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)  # below 1, a sample for alpha + 1 is scaled down afterwards
    pending = np.flatnonzero(np.isfinite(alpha) & (alpha > 0) & (alpha != 1))
    while len(pending):
        x = normal(pending)
        v = (1 + x / (3 * np.sqrt(d[pending]))) ** 3
        tried, x, v = pending[v > 0], x[v > 0], v[v > 0]
        accepted = np.log(uniform(tried)) < x * x / 2 + d[tried] * (1 - v + np.log(v))
        samples[tried[accepted]] = (d[tried] * v)[accepted]
        pending = np.setdiff1d(pending, tried[accepted], assume_unique=True)
    small = np.flatnonzero((alpha > 0) & (alpha < 1))
    samples[small] *= uniform(small) ** (1 / alpha[small])
    return samples.reshape(len(alphas), each).T


def _drawing(stream: Philox, offsets: Array, convert: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Gives the next number for each of some samples. A block makes two, last first, and moves its sample's offset."""
    spare = np.full(len(offsets), np.nan)

    def draw(which: Array) -> Array:
        numbers = spare[which]
        spare[which] = np.nan
        lacking = np.isnan(numbers)
        pairs = convert(stream.blocks(np, offsets[which[lacking]]).reshape(-1))
        spare[which[lacking]], numbers[lacking] = pairs[::2], pairs[1::2]
        offsets[which[lacking]] += 1
        return numbers

    return draw
