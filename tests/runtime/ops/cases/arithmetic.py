"""Elementwise arithmetic, comparisons, casts, reductions and matrix products."""

import itertools

import numpy as np

from tests.runtime.ops.table import case, ints, normal, refusal, strings

X = normal(2, 3, 4)
MASK = normal(3, 4) > 0
FLIPS = list(itertools.product([False, True], repeat=2))


def pair(dtype):
    return normal(2, 1, 4, dtype=dtype), normal(3, 1, dtype=dtype)


CASES = [
    *[case(op, *pair(t)) for op in ("AddV2", "Sub", "Mul") for t in ("float64", "complex128", "int8", "bfloat16")],
    *[case("RealDiv", *pair(t)) for t in ("float64", "complex128", "float16")],
    case("RealDiv", np.array([1.0, 0, -1]), 0.0).without("gradient", because="it is infinite"),
    case("AddV2", normal(), 1),
    refusal("AddV2", normal(2), normal(3)),
    refusal("AddV2", normal(2), normal(2, dtype="float32")),
    refusal("Mul", ints([1]), 0.5),
    *[case(op, normal(2, 3, dtype=t)) for op in ("Neg", "Square", "Exp", "Tanh") for t in ("float64", "complex128")],
    refusal("Exp", ints([1])),
    case("Conj", normal(3, dtype="complex128")),
    case("AddN", [normal(2, 3, seed=seed) for seed in range(3)]),
    refusal("AddN", [normal(2, 3), normal(3)]),
    *[case(op, ints([[1], [2]]), ints([0, 1, 2])) for op in ("Less", "LessEqual", "Greater", "GreaterEqual")],
    *[case(op, strings(["a", "b"]), "a") for op in ("Equal", "NotEqual")],
    *[
        case(op, ints([1, 2]), ints([1, 2, 3]), incompatible_shape_error=False).without(
            "shapes", because="the rank depends on whether the shapes broadcast"
        )
        for op in ("Equal", "NotEqual")
    ],
    refusal("Equal", ints([1, 2]), ints([1, 2, 3])),
    *[case(op, MASK, MASK[0]) for op in ("LogicalAnd", "LogicalOr")],
    case("LogicalNot", MASK),
    case("SelectV2", MASK, *pair("float64")),
    *[case("Cast", X, DstT=t) for t in ("float32", "int32", "bool", "complex128")],
    case("Cast", normal(3, dtype="complex128"), DstT="float64"),
    case("Cast", ints([300, -1]), DstT="uint8"),
    *[case(op, X, axes, keep_dims=keep) for op in ("Sum", "Mean") for axes in ([0, -1], 1) for keep in (False, True)],
    case("Sum", X, ints([2, 0])),
    case("Sum", X, ints([])),
    case("Sum", normal(300, dtype="float16"), 0),
    case("Mean", ints([[-3, -4], [3, 4]]), 1),
    case("Prod", ints([[-3, -4], [3, 4]]), 1),
    refusal("Sum", X, 3),
    refusal("Sum", X, [1, -2]),
    *[case(op, MASK, 1) for op in ("Any", "All")],
    *[
        case("MatMul", normal(3, 3, dtype=t), normal(3, 3, dtype=t, seed=1), transpose_a=a, transpose_b=b)
        for a, b in FLIPS
        for t in ("float64", "complex128")
    ],
    case("MatMul", normal(2, 3, dtype="int32"), normal(3, 4, dtype="int32")),
    refusal("MatMul", normal(2, 3), normal(2, 3)),
    refusal("MatMul", X, normal(4, 2)),
    *[
        case(
            "BatchMatMulV2",
            normal(2, 1, 3, 3, dtype="complex128"),
            normal(4, 3, 3, dtype="complex128"),
            adj_x=a,
            adj_y=b,
        )
        for a, b in FLIPS
    ],
    case("BatchMatMulV2", X, normal(4, 2)),
]

CASES += [
    case(name, np.array([0.0, np.inf, np.nan, 2]), np.array([0.0, 0, 0, 1])).without(
        "gradient", because="it is at its poles"
    )
    for name in ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad")
]
