"""TensorFlow's hash functions."""

import struct
from collections.abc import Callable

import numpy as np

from tfio._extras import require
from tfio.runtime.core import Array

MASK = (1 << 64) - 1
GOLDEN = 0x9E3779B97F4A7800
SEED = 0xDECAFCAFFE
_MURMUR = 0xC6A4A7935BD1E995


def fingerprint64() -> Callable[[bytes], int]:
    """FarmHash's 64-bit fingerprint."""
    return require("farmhash", "run", "Hashing strings").fingerprint64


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


def siphash(key: tuple[int, ...], data: bytes) -> int:
    """SipHash-2-4 under a key of two 64-bit words."""
    k0, k1 = key[0] & MASK, key[1] & MASK
    state = k0 ^ 0x736F6D6570736575, k1 ^ 0x646F72616E646F6D, k0 ^ 0x6C7967656E657261, k1 ^ 0x7465646279746573
    for (word,) in struct.iter_unpack("<Q", data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])):
        a, b, c, d = _sip_rounds(2, *state[:3], state[3] ^ word)
        state = a ^ word, b, c, d
    a, b, c, d = _sip_rounds(4, state[0], state[1], state[2] ^ 0xFF, state[3])
    return a ^ b ^ c ^ d


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = a + b & MASK, c + d & MASK
        b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = _rotate(a, 32) + d & MASK, c + b & MASK
        b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


def _rotate(word: int, bits: int) -> int:
    return word << bits & MASK | word >> 64 - bits
