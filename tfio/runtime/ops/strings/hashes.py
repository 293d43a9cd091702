"""TensorFlow's hash functions."""

import struct
from collections.abc import Sequence

import numpy as np

from tfio._extras import require
from tfio.runtime.core import Array
from tfio.runtime.ops.sparse.rows import row_splits
from tfio.runtime.ops.strings.common import each

MASK = (1 << 64) - 1
GOLDEN = 0x9E3779B97F4A7800
SEED = 0xDECAFCAFFE
_MURMUR = 0xC6A4A7935BD1E995


def fingerprints(strings: Array) -> Array:
    """FarmHash's 64-bit fingerprint of each string."""
    return each(require("farmhash", "run", "Hashing strings").fingerprint64, strings, np.uint64)


def combine_fingerprints(a: Array, b: Array) -> Array:
    """The fingerprint of each pair of fingerprints, for arrays of uint64."""
    multiplier = np.uint64(_MURMUR)
    h = (a ^ multiplier ^ _mix(b * multiplier) * multiplier) * multiplier
    return _mix(_mix(h) * multiplier)


def combine_hashes(a: int, b: int) -> int:
    """A cheaper and weaker hash of a pair."""
    return a ^ (b + GOLDEN + (a << 10) + (a >> 4)) & MASK


def _mix(words: Array) -> Array:
    return words ^ words >> 47


def murmur64(data: bytes) -> int:
    """MurmurHash64A with TensorFlow's seed."""
    h = SEED ^ (len(data) * _MURMUR & MASK)
    whole = len(data) & ~7
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * _MURMUR & MASK
        h = (h ^ (word ^ word >> 47) * _MURMUR) * _MURMUR & MASK
    if whole < len(data):
        h = (h ^ int.from_bytes(data[whole:], "little")) * _MURMUR & MASK
    h = (h ^ h >> 47) * _MURMUR & MASK
    return h ^ h >> 47


def siphashes(strings: Array, key: Sequence[int]) -> Array:
    """SipHash-2-4 of each string, under a key of two 64-bit words. The strings advance together, a word at a time."""
    padded = [data + bytes(7 - len(data) % 8) + b"%c" % (len(data) % 256) for data in strings.ravel().tolist()]
    words, splits = np.frombuffer(b"".join(padded), "<u8"), row_splits(padded) // 8
    start = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8") ^ np.array([k & MASK for k in key] * 2, np.uint64)
    state = start[:, None].repeat(len(padded), 1)
    unfinished, places = np.arange(len(padded)), splits[:-1]
    while unfinished.size:
        word, (a, b, c, d) = words[places], state[:, unfinished]
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        state[:, unfinished] = a ^ word, b, c, d
        has_more = places + 1 < splits[unfinished + 1]
        unfinished, places = unfinished[has_more], places[has_more] + 1
    a, b, c, d = _sip_rounds(4, state[0], state[1], state[2] ^ 0xFF, state[3])
    return (a ^ b ^ c ^ d).reshape(strings.shape)


def _sip_rounds(count: int, a: Array, b: Array, c: Array, d: Array) -> tuple[Array, Array, Array, Array]:
    for _ in range(count):
        a, c = a + b, c + d
        b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = _rotate(a, 32) + d, c + b
        b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


def _rotate(words: Array, bits: int) -> Array:
    return words << bits | words >> 64 - bits
