"""The tolerance at which a model's outputs count as TensorFlow's."""

import numpy as np


def assert_matches(actual, expected):
    """Floats match at `rtol=1e-3, atol=1e-4 * max(abs(expected))`, and everything else exactly."""
    assert sorted(actual) == sorted(expected)
    for key, want in expected.items():
        got = np.asarray(actual[key])
        if want.dtype.kind == "S":
            want = want.astype(object)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{key} is {got.dtype}{got.shape}"
        if want.dtype.kind in "fc":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * scale, err_msg=key)
        else:
            np.testing.assert_array_equal(got, want, err_msg=key)
