"""Ops and layouts that TensorFlow cannot run eagerly on a CPU, and op rules over many shapes, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tests.runtime.ops.table import assert_same, ints, normal
from tfio import runtime as rt

ops = rt.raw_ops
X = normal(2, 3, 4)


def integer_arrays(**limits):
    return hnp.arrays(np.int32, hnp.array_shapes(min_side=0, **limits), elements=st.integers(-3, 3))


@pytest.mark.parametrize("name", ["SpaceToDepth", "DepthToSpace"])
def test_channels_first_is_channels_last_transposed(name):
    op, image = rt.get_op(name), normal(2, 4, 6, 8)
    expected = op(image, block_size=2).numpy().transpose(0, 3, 1, 2)
    assert_same([op(image.transpose(0, 3, 1, 2), block_size=2, data_format="NCHW")], [expected])


def test_retired_and_compiled_ops():
    assert_same([ops.TopK(X, k=2).values], [-np.sort(-X)[..., :2]])
    assert_same([ops.ApproxTopK(X, k=2, reduction_dimension=1, is_max_k=False).values], [np.sort(X, 1)[:, :2]])
    assert_same([ops.TileGrad(X, [2, 1, 2])], [X.reshape(2, 1, 3, 2, 2).sum((0, 3))])
    assert_same([ops.AccumulateNV2([X, X], shape=X.shape)], [2 * X])
    assert ops.SegmentMaxV2(ints([1, 5, 2]), [0, 0, 2], 4).numpy().tolist() == [5, -(2**31), 2, -(2**31)]
    assert ops.SegmentProdV2(ints([3, 5, 2]), [0, 0, 2], 4).numpy().tolist() == [15, 1, 2, 1]


@pytest.mark.parametrize(("op", "exact"), [(ops.Erf, math.erf), (ops.Erfc, math.erfc)])
def test_error_functions_are_accurate_in_float32(op, exact):
    x = np.concatenate([np.linspace(-6, 9, 3001), np.geomspace(1e-20, 1, 50)]).astype(np.float32)
    np.testing.assert_allclose(op(x), [exact(value) for value in x.tolist()], rtol=1e-5)


@given(hnp.arrays(np.int8, st.tuples(st.integers(0, 3), st.integers(1, 200))), st.integers(0, 20))
def test_top_k_is_a_stable_sort(x, k):
    k = min(k, x.shape[1])
    assert np.array_equal(ops.TopKV2(x, k).indices, np.argsort(-x.astype(int), kind="stable")[:, :k])


@given(integer_arrays(min_dims=2, max_dims=2), st.data())
def test_segment_sums_add_up_their_rows(rows, data):
    ids = data.draw(hnp.arrays(np.int32, len(rows), elements=st.integers(-1, 2)))
    assert np.array_equal(ops.UnsortedSegmentSum(rows, ids, 3), [rows[ids == each].sum(0) for each in range(3)])


@given(st.data())
def test_einsum_is_numpys(data):
    sizes = {label: data.draw(st.integers(0, 3)) for label in "abcd"}
    terms = data.draw(st.lists(st.text("abcd", max_size=4), min_size=1, max_size=3))
    labels = data.draw(st.permutations(sorted(set("".join(terms)))))
    equation = f"{','.join(terms)}->{''.join(labels[: data.draw(st.integers(0, 4))])}"
    arrays = [normal(*map(sizes.get, term), seed=seed) for seed, term in enumerate(terms)]
    assert_same([rt.einsum(equation, *arrays)], [np.einsum(equation, *arrays)])


@pytest.mark.timeout(10, method="thread")
def test_singular_values_of_a_matrix_with_an_infinity_are_nan():
    x = np.stack([np.eye(3, 4), X[0]])
    x[1, 0, 0] = np.inf
    assert_same([ops.Svd(x).s], [np.array([[1.0] * 3, [np.nan] * 3])])
    assert np.isnan(ops.MatrixSolveLs(x, X, 0.0, fast=False)[1]).all()


@pytest.mark.parametrize(("shape", "axes"), [((1, 700, 700, 2), (1, 2)), ((500_000, 2), (0,))])
def test_long_float32_sums_keep_their_digits(shape, axes):
    x = np.full(shape, 0.1, np.float32)
    assert_same([rt.reduce_mean(x, axes)], [x.mean(axes, np.float64).astype(np.float32)])
