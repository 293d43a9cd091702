"""Changing part of a variable, and the optimisers' steps."""

import dataclasses

import numpy as np

from tests.runtime.ops.table import ints, normal, positive, program, strings
from tfio import runtime as rt

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
X, ROWS, PLACES = normal(4, 3), ints([[3, 0], [3, 1]]), ints([[3, 0], [1, 2], [3, 0]])


def on_variables(name, values, *inputs, refused=False, **attrs):
    """An op on new variables with these values, which gives their values afterwards."""

    def function(ops, *tensors):
        given = tensors[: len(values)]
        handles = [ops.VarHandleOp(dtype=x.dtype, shape=values[0].shape, shared_name=ANONYMOUS) for x in given]
        for handle, x in zip(handles, given, strict=True):
            ops.AssignVariableOp(handle, x)
        getattr(ops, name)(*handles, *tensors[len(values) :], **attrs)
        return [ops.ReadVariableOp(handle, dtype=given[0].dtype) for handle in handles]

    function.__name__ = name
    each = dataclasses.replace(program(*values, *map(np.asarray, inputs))(function), refused=refused)
    return each.without("gradient", "vectorized", because="values pass through state, which hides them")


def step(name, rows=(3, 0, 3), dtype="float64", **attrs):
    """An optimiser's step with arbitrary coefficients, each of which differs from the others."""
    op, special = rt.get_op(name), {"indices": ints(rows), "global_step": np.int64(3)}
    special["lr_power"] = np.array(-0.4, dtype)
    special["grad"] = special["delta"] = normal(len(rows) if "Sparse" in name else 4, 3, dtype=dtype, seed=9)
    slots = [arg.name for arg in op.inputs[1:] if arg.type == "resource"]
    values = [
        X.astype(dtype),
        *[(positive(4, 3, seed=at) / (9 if slot == "mg" else 1)).astype(dtype) for at, slot in enumerate(slots)],
    ]
    others = op.inputs[len(values) :]
    inputs = [special.get(arg.name, np.array(0.2 + at / 10, dtype)) for at, arg in enumerate(others)]
    return on_variables(name, values, *inputs, **attrs)


STEPS = [name for name in rt.list_ops() if name.startswith(("ResourceApply", "ResourceSparseApply"))]

CASES = [
    *[
        on_variables(f"ResourceScatter{kind}", [X], ROWS, normal(2, 2, 3))
        for kind in ["Add", "Sub", "Mul", "Div", "Max", "Min"]
    ],
    on_variables("ResourceScatterUpdate", [X], ROWS[0], normal(2, 3)),
    on_variables("ResourceScatterUpdate", [strings(["a", "b"])], ints(1), strings("c")),
    on_variables("ResourceScatterAdd", [X], ROWS, normal()),
    on_variables("ResourceScatterDiv", [ints([-7, 7, 50])], ints([0, 2, 2]), ints([2, 3, -4])),
    on_variables("ResourceScatterAdd", [X], ints([4]), normal(1, 3), refused=True),
    *[on_variables(f"ResourceScatterNd{kind}", [X], PLACES, normal(3)) for kind in ["Add", "Sub", "Max", "Min"]],
    on_variables("ResourceScatterNdUpdate", [X], ints([[2], [9]]), normal(2, 3), bad_indices_policy="IGNORE"),
    on_variables("ResourceStridedSliceAssign", [X], ints([1, 0]), ints([0, 2]), ints([2, 1]), normal(2, 2), end_mask=1),
    *map(step, STEPS),
    *[
        step(name, (2, 0), **{flag: not default})
        for name in STEPS
        for flag, default in rt.get_op(name).defaults.items()
    ],
    step("ResourceApplyAdam", dtype="float16"),
    dataclasses.replace(step("ResourceSparseApplyAdagrad", rows=(4,)), refused=True),
    on_variables("ResourceApplyGradientDescent", [X], normal(), X[:1], refused=True),
]
