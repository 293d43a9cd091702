"""Every friendly function beside its namesake in TensorFlow or Keras."""

import functools
import importlib
import inspect

import numpy as np
import pytest

from tests.runtime.functions import network_calls, numeric_calls
from tests.runtime.functions.calls import call
from tests.runtime.functions.numeric_calls import IDS, X
from tests.runtime.ops.table import assert_same
from tfio import runtime as rt
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import nest
from tfio.runtime.functions import toplevel

CALLS = numeric_calls.CALLS + network_calls.CALLS
MODULES = ["image", "linalg", "losses", "math", "nn", "random", "signal"]
PATHS = toplevel.__all__ + [
    f"{module}.{name}" for module in MODULES for name in dir(getattr(rt, module)) if name[0] != "_"
]

# These are in test_networks.py and test_random.py.
TESTED_ELSEWHERE = [
    *[path for path in PATHS if path.startswith(("image.decode_", "image.encode_", "image.random_"))],
    *[
        f"random.{name}"
        for name in ["set_seed", "uniform", "normal", "truncated_normal", "shuffle", "categorical", "gamma", "poisson"]
    ],
    "image.ResizeMethod",
    "nn.dropout",
]
LEFT_OUT = {"layout", "grad_a", "grad_b", "dim", "var", "kwargs"}  # for DTensor, internal, or deprecated
REQUIRED_IN_EFFECT = ["nn.sigmoid_cross_entropy_with_logits"]  # TensorFlow's defaults are None, which it refuses

each_call = pytest.mark.parametrize(("path", "args", "kwargs"), CALLS, ids=[path for path, _, _ in CALLS])


def find(library, path):
    if path.startswith("losses.") and library is not rt:
        library = importlib.import_module("keras")
    return functools.reduce(getattr, path.split("."), library)


def as_tensors(library, values):
    return nest.map_leaves(lambda x: library.constant(x) if isinstance(x, np.ndarray) else x, values)


def test_every_function_is_called():
    called = {find(rt, path) for path, _, _ in CALLS}
    assert {path for path in PATHS if find(rt, path) not in called} == set(TESTED_ELSEWHERE)


@pytest.mark.parametrize("path", [path for path in PATHS if path != "image.ResizeMethod"])
def test_parameters_are_tensorflows(tf, path):
    ours, theirs = (inspect.signature(find(library, path)).parameters for library in (rt, tf))
    assert find(rt, path).__doc__
    positional = [name for name, parameter in ours.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    assert positional == list(theirs)[: len(positional)]
    for name, parameter in ours.items():
        if name not in theirs:
            assert "kwargs" in theirs
        elif not callable(parameter.default) or parameter.default is parameter.empty:
            assert parameter.default == theirs[name].default or path in REQUIRED_IN_EFFECT, name
    assert set(theirs) - set(ours) <= LEFT_OUT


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
