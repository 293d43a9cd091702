"""The friendly array, maths, matrix and signal functions, beside TensorFlow's."""

import functools
import inspect
import math

import numpy as np
import pytest

from tests.runtime.ops.table import assert_same, ints, normal, positive, strings
from tfio import runtime as rt
from tfio.errors import InvalidArgumentError
from tfio.runtime import toplevel
from tfio.runtime.core import nest

MODULES = {"": toplevel, "math.": rt.math, "linalg.": rt.linalg, "random.": rt.random, "signal.": rt.signal}
PATHS = [prefix + name for prefix, module in MODULES.items() for name in module.__all__]

X, Y = normal(2, 3, 4), normal(2, 3, 4, seed=1)
Z = normal(2, 3, 4, dtype="complex128")
UNIT = abs(X) / 4
SQUARE = X @ X.swapaxes(1, 2) + np.eye(3)
IDS = ints([[2, 0, 2], [1, 1, 0]])
PLACES = ints([[1, 2], [0, 0]])
SEED = ints([1, 2])


def call(path, /, *args, **kwargs):
    return path, args, kwargs


def calls(paths, /, *args, **kwargs):
    return [call(path, *args, **kwargs) for path in paths.split()]


def in_math(names, /, *args, **kwargs):
    return [call(f"math.{name}", *args, **kwargs) for name in names.split()]


REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_euclidean_norm reduce_logsumexp"
REDUCTIONS += " reduce_variance reduce_std count_nonzero"

CALLS = [
    *calls("zeros ones", [2, 1]),
    *calls("zeros", 3, "string"),
    *calls("zeros_like ones_like", X, "int32"),
    *calls("zeros_like ones_like identity stop_gradient shape size rank transpose unstack sort argsort norm", X),
    call("fill", [2], "a"),
    call("range", 4),
    call("range", 1, 2, 0.25),
    call("range", ints(5), 0, -2, dtype="float64"),
    call("linspace", 0.0, 1.0, 4),
    call("linspace", X[0], 2.0, ints(3), axis=-1),
    call("linspace", 3, 5, 1),
    call("one_hot", IDS, 3),
    call("one_hot", IDS, 3, 5, axis=0),
    call("one_hot", IDS, 3, off_value=-1, dtype="float64"),
    call("sequence_mask", IDS),
    call("sequence_mask", [1, 3], 4, "float32"),
    call("meshgrid", IDS[0], PLACES[0], ints([7])),
    call("meshgrid", IDS[0], PLACES[0], indexing="ij"),
    call("cast", X, "int32"),
    call("cast", 0.1, "float64"),
    call("bitcast", IDS, "uint8"),
    call("ensure_shape", X, [2, None, 4]),
    call("reshape", X, (-1, 2)),
    call("expand_dims", X, -1),
    call("squeeze", X[:1, :1], 1),
    call("squeeze", X[:1, :1]),
    call("transpose", Z, [0, 2, 1], conjugate=True),
    call("broadcast_to", X[0, 0], [2, 4]),
    *calls("concat stack", [X, Y], 1),
    call("concat", [[1], [2, 3]], 0),
    call("unstack", X, 4, -1),
    call("split", X, 2, -1),
    call("split", X, [1, -1], 1),
    call("slice", X, [0, 1, 1], [1, -1, 2]),
    call("tile", X, [1, 2, 1]),
    call("repeat", X, ints([2, 0, 1]), 1),
    call("repeat", IDS, 2),
    call("pad", IDS, [[1, 0], [0, 2]]),
    call("pad", IDS, [[1, 0], [0, 2]], constant_values=9),
    call("pad", IDS, [[1, 0], [0, 2]], "reflect"),
    call("reverse", X, [0, 2]),
    call("reverse_sequence", X, ints([2, 3]), 1, 0),
    call("roll", X, 1, 2),
    call("space_to_batch", X, [2], [[1, 0]]),
    call("batch_to_space", X, [2], [[1, 0]]),
    call("where", X > 0),
    call("where", X > 0, X, 0.0),
    call("gather", X, IDS, axis=1),
    call("gather", X, IDS, batch_dims=1),
    call("gather_nd", X, PLACES),
    call("gather_nd", X, IDS[..., None], 1),
    call("boolean_mask", X, IDS > 0),
    call("boolean_mask", X, X[0, 0] > 0, 2),
    call("scatter_nd", PLACES, X[0, :2], [2, 3, 4]),
    *[call(f"tensor_scatter_nd_{kind}", X, PLACES, Y[0, :2]) for kind in ("update", "add", "sub", "max", "min")],
    call("dynamic_partition", X, IDS, 3),
    call("dynamic_stitch", [[1], [2, 0]], [X[0, :1], X[1, :2]]),
    *calls("unique unique_with_counts", IDS[0]),
    call("searchsorted", np.sort(X), Y[..., :2], "right"),
    call("searchsorted", [1, 2, 2], [2, 9]),
    *calls("sort argsort", X, 1, "DESCENDING"),
    *calls("sort argsort", ints([3, -(2**31), 3, 0])),
    call("complex", X, Y),
    call("clip_by_value", X, -0.5, Y[0] ** 2),
    call("clip_by_norm", X, 1.5, [1]),
    call("clip_by_global_norm", [X, Y[0]], 2.0),
    *in_math("acos asin asinh atan atanh ceil cos cosh digamma erf erfc erfinv exp expm1 floor is_finite", UNIT),
    *in_math("is_inf is_nan lgamma log log1p ndtri negative reciprocal rint round rsqrt sigmoid sign sin", UNIT),
    *in_math("sinh sqrt square tan tanh softplus log_sigmoid", UNIT),
    call("math.acosh", positive(3)),
    *in_math("abs real imag angle conj l2_normalize", X),
    *in_math("abs real imag angle conj l2_normalize reduce_variance", Z),
    *in_math("add subtract multiply divide truediv divide_no_nan multiply_no_nan floordiv floormod mod", X, UNIT),
    *in_math("equal not_equal greater greater_equal less less_equal maximum minimum squared_difference", X, UNIT),
    *in_math("xdivy xlogy xlog1py atan2 pow igamma igammac", abs(Y), UNIT),
    *in_math("add divide", IDS, 2),
    call("math.add", strings(["a"]), "b"),
    call("math.add_n", [X, Y]),
    *in_math("logical_and logical_or logical_xor", X > 0, Y > 0),
    *in_math("logical_not reduce_all reduce_any", X > 0),
    *in_math(f"{REDUCTIONS} argmax argmin cumsum cumprod cumulative_logsumexp top_k", X),
    *in_math(REDUCTIONS, X, [0, -1], True),
    call("math.reduce_logsumexp", np.array([[-np.inf, -np.inf], [1000, 1000]]), 1),
    call("math.cumsum", X, 1, True, True),
    *in_math("segment_sum segment_prod segment_max segment_min segment_mean", X[0], ints([0, 2, 2])),
    *[call(f"math.unsorted_segment_{kind}", X, IDS, 4) for kind in ("sum", "prod", "max", "min", "mean")],
    call("math.in_top_k", IDS[0], X[0].astype("float32"), 2),
    call("math.bincount", IDS, minlength=5),
    call("math.bincount", IDS, X[..., 0], maxlength=2, axis=-1),
    call("linalg.matmul", X[0], Y[0], transpose_b=True),
    call("linalg.matmul", Z, Z[0], transpose_a=True),
    call("linalg.matmul", Z[0], Z[1], adjoint_b=True),
    call("linalg.matvec", X, Y[:, 0]),
    call("linalg.einsum", "bij, bkj", X, Y),
    call("linalg.einsum", "...ij,...kj,kl->...l", X, Y, SQUARE[0]),
    call("linalg.tensordot", X, Y[0], 2),
    call("linalg.tensordot", X, Y, [[0, -1], [0, 2]]),
    *calls("linalg.matrix_transpose linalg.adjoint linalg.diag linalg.diag_part linalg.trace", Z),
    *[call("linalg.norm", X, order, axis, True) for order in (1, 2, math.inf) for axis in (1, (0, 2))],
    call("linalg.norm", Z, 3),
    call("linalg.eye", 2),
    call("linalg.eye", 2, 3, [2], "int32"),
    call("linalg.diag", X, k=(-1, 1), padding_value=2),
    call("linalg.set_diag", X, Y[..., 0], k=1),
    call("linalg.band_part", X, 1, 0),
    call("linalg.cross", X[..., :3], Y[..., 1:]),
    *[call(f"linalg.{name}", SQUARE) for name in ("det", "slogdet", "inv", "cholesky", "qr", "eigvalsh")],
    *[call(f"linalg.{name}", SQUARE, X) for name in ("solve", "triangular_solve", "cholesky_solve", "lstsq")],
    call("linalg.svd", Z, compute_uv=False),
    call("linalg.eigh", np.diag([2.0, 1])),
    *[call(f"signal.{name}{rank}", Z) for name in ("fft", "ifft", "irfft") for rank in ("", "2d", "3d")],
    *calls("signal.rfft signal.rfft2d signal.rfft3d", X),
    call("signal.rfft2d", X, [2, 7]),
    call("signal.irfft", Z, [11]),
    *[call(f"signal.{name}_window", n, n != 6) for name in ("hann", "hamming") for n in (1, 4, 5, 6)],
    call("signal.frame", X, 2, 1, axis=1),
    call("signal.frame", X, 3, 2, True, 7),
    call("signal.frame", X, 5, 2),
    call("signal.stft", X.reshape(2, -1), 6, 4, pad_end=True),
    *calls("random.stateless_uniform random.stateless_normal random.stateless_truncated_normal", [5], SEED, 1, 3),
    call("random.stateless_uniform", [5], SEED, -4, 9, "int64"),
    call("random.stateless_uniform", [5], SEED, None, None, "uint32"),
    call("random.stateless_categorical", X[0], 4, SEED),
]
STATEFUL = {"set_seed", "uniform", "normal", "truncated_normal", "shuffle", "categorical"}  # see test_random.py

each_call = pytest.mark.parametrize(("path", "args", "kwargs"), CALLS, ids=[path for path, _, _ in CALLS])


def find(library, path):
    return functools.reduce(getattr, path.split("."), library)


def as_tensors(library, values):
    return nest.map_leaves(lambda x: library.constant(x) if isinstance(x, np.ndarray) else x, values)


def test_every_function_is_called():
    called = {find(rt, path) for path, _, _ in CALLS}
    assert {path for path in PATHS if find(rt, path) not in called} == {f"random.{name}" for name in STATEFUL}


@pytest.mark.parametrize("path", PATHS)
def test_parameters_are_tensorflows(tf, path):
    ours, theirs = (inspect.signature(find(library, path)).parameters for library in (rt, tf))
    assert find(rt, path).__doc__
    positional = [name for name, parameter in ours.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    assert positional == list(theirs)[: len(positional)]
    for name, parameter in ours.items():
        if name not in theirs:
            assert "kwargs" in theirs
        elif not callable(parameter.default) or parameter.default is parameter.empty:
            assert parameter.default == theirs[name].default, name


@each_call
def test_result_is_tensorflows(tf, path, args, kwargs):
    expected = nest.flatten(find(tf, path)(*as_tensors(tf, args), **kwargs))[0]
    assert_same(nest.flatten(find(rt, path)(*as_tensors(rt, args), **kwargs))[0], expected)


@each_call
def test_arrays_and_traced_tensors_give_the_same(path, args, kwargs):
    leaves, structure = nest.flatten(args)
    arrays = [x for x in leaves if isinstance(x, np.ndarray)]

    def run(*tensors):
        rest = iter(tensors)
        given = nest.unflatten(structure, [next(rest) if isinstance(x, np.ndarray) else x for x in leaves])
        return nest.flatten(find(rt, path)(*given, **kwargs))[0]

    expected = run(*map(rt.constant, arrays))
    assert_same(run(*arrays), expected)
    specs = [rt.TensorSpec(x.shape if path == "unstack" else [None] * x.ndim, x.dtype) for x in arrays]
    assert_same(rt.function(run, specs)(*arrays), expected)


@pytest.mark.parametrize(
    ("path", "args", "kwargs"),
    [
        call("where", X > 0, X),
        call("unstack", X, axis=3),
        call("boolean_mask", X, IDS.T > 0),
        call("meshgrid", IDS, indexing="yx"),
        call("sort", X, direction="UP"),
        call("searchsorted", X, X, "middle"),
        call("math.reduce_variance", IDS),
        call("linalg.norm", X, 3, (0, 1)),
        call("linalg.tensordot", X, X, 4),
        call("random.uniform", [2], dtype="int32"),
    ],
)
def test_bad_arguments_are_refused(path, args, kwargs):
    with pytest.raises(InvalidArgumentError):
        find(rt, path)(*args, **kwargs)
