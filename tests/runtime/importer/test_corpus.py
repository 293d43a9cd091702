"""Real models give TensorFlow's numbers."""

import numpy as np
import pytest

from tests.runtime.exports.compare import assert_matches
from tfio.runtime.importer import load


@pytest.mark.corpus("saved-model", "meta-graph", "frozen-graph")
def test_corpus_model_matches_tensorflow(case):
    run = case["expected"]["run"]
    inputs, expected = (dict(np.load(case["folder"] / name)) for name in ("inputs.npz", "outputs.npz"))
    if run["signature"]:
        actual = load(case["path"], run["tags"]).signatures[run["signature"]](**inputs)
    else:
        actual = dict(zip(run["outputs"], load(case["path"]).run(run["outputs"], inputs), strict=True))
    assert_matches(actual, expected)
