import pytest

import tfio
from tests.checkpoint.expected import assert_matches

pytestmark = pytest.mark.corpus("keras-h5", "keras-v3", "frozen-graph")


def test_values_match_h5pys_and_tensorflows(case):
    assert_matches(case["path"], case["expected"]["tensors"])


def test_they_verify_and_their_readable_names_lead_back(case):
    assert tfio.verify(case["path"]).ok
    with tfio.open(case["path"]) as checkpoint:
        assert [checkpoint.key(name) for name in checkpoint.readable_names.values()] == list(checkpoint)
