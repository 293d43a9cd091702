"""Compares a checkpoint with a corpus case's `expected.json`."""

import hashlib

import pytest

import tfio


def sha256(array):
    if array.dtype == object:
        return hashlib.sha256(b"".join(len(item).to_bytes(8, "little") + item for item in array.flat)).hexdigest()
    return hashlib.sha256(array.tobytes()).hexdigest()


def assert_matches(path, expected):
    """`expected` has each tensor's dtype, shape and SHA-256, which is None where there is no value to be had."""
    with tfio.open(path) as checkpoint:
        assert sorted(checkpoint) == sorted(expected)
        for key, tensor in expected.items():
            assert (checkpoint.dtypes[key].name, list(checkpoint.shapes[key])) == (tensor["dtype"], tensor["shape"])
            if tensor["sha256"] is None:
                with pytest.raises(tfio.errors.OpError) as caught:
                    checkpoint[key]
                assert not isinstance(caught.value, KeyError)
            else:
                assert sha256(checkpoint[key]) == tensor["sha256"], key
    intact = {key: tensor["sha256"] for key, tensor in expected.items() if tensor["sha256"]}
    for mmap in (False, True):
        assert {key: sha256(value) for key, value in tfio.load(path, intact, mmap).items()} == intact
