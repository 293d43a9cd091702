import pytest

import tfio
from tests.checkpoint.expected import assert_matches

pytestmark = pytest.mark.corpus("ckpt-v1", "ckpt-v2", "saved-model", "meta-graph")


def test_values_match_tensorflows(case):
    assert_matches(case["path"], case["expected"]["tensors"])


def test_the_folder_opens_too(case):
    assert_matches(case["folder"], case["expected"]["tensors"])


def test_verify_blames_what_tensorflow_cannot_read(case):
    tensors = case["expected"]["tensors"]
    unreadable = sorted(key for key, tensor in tensors.items() if not tensor["sha256"] and tensor["dtype"] != "variant")
    result = tfio.verify(case["path"])
    assert (result.damaged, result.ok) == (unreadable, not unreadable)


def test_readable_names_lead_back_to_their_keys(case):
    with tfio.open(case["path"]) as checkpoint:
        assert [checkpoint.key(name) for name in checkpoint.readable_names.values()] == list(checkpoint)
