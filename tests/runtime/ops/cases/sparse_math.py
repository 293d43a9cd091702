"""Arithmetic, reductions and set operations on sparse tensors."""

import numpy as np

from tests.runtime.ops.cases.sparse import CUBE, EMPTY, MATRIX, OUTSIDE, SHUFFLED, WORDS, beyond_tensorflow, sparse
from tests.runtime.ops.table import case, ints, normal, refusal, strings

OTHER = sparse([[0, 0], [0, 3], [2, 1], [3, 4]], [4, 5])
SETS = ints([[[1, 2, 2], [5, -3, 4]], [[0, 0, 0], [7, 8, 9]]])
SPARSE_SETS = sparse([[0, 0, 0], [0, 0, 1], [0, 0, 3], [1, 1, 0], [1, 1, 2]], [2, 2, 4], ints([2, 9, 2, 8, 1]))
MORE_SETS = sparse([[0, 1, 0], [1, 1, 0], [1, 1, 1]], [2, 2, 2], ints([4, 9, 8]))
OPERATIONS = ("a-b", "b-a", "intersection", "union")


def product(b, dtype="float64", **attrs):
    return case(
        "SparseTensorDenseMatMul", MATRIX[0], normal(5, dtype=dtype), MATRIX[2], normal(*b, dtype=dtype), **attrs
    )


def spelt(*words):
    indices = [[row, at] for row, word in enumerate(words) for at in range(len(word))]
    return sparse(indices, [len(words), 9], strings(list("".join(words))))


CASES = [
    *[case("SparseAdd", *MATRIX, *other, np.float64(0)) for other in (OTHER, MATRIX, EMPTY)],
    case("SparseAdd", *MATRIX, MATRIX[0][1:], -MATRIX[1][1:] * [1, 1, 9, 1], MATRIX[2], np.float64(0.3)),
    refusal("SparseAdd", *MATRIX, *sparse([], [4, 4]), np.float64(0)),
    beyond_tensorflow(case("SparseAddGrad", normal(4), MATRIX[0][:3], OTHER[0][:2], [[0, 0], [0, 1], [0, 3], [2, 0]])),
    *[
        case(op, *MATRIX, *other).without("gradient", because="TensorFlow has none")
        for op in ("SparseSparseMaximum", "SparseSparseMinimum")
        for other in (OTHER, EMPTY)
    ],
    *[
        case(f"SparseDenseCwise{kind}", *CUBE, normal(*shape))
        for kind in ("Mul", "Div")
        for shape in ((4,), (3, 1), (2, 3, 4))
    ],
    *[beyond_tensorflow(case("SparseDenseCwiseAdd", *MATRIX, dense)) for dense in (normal(5), normal())],
    *[refusal("SparseDenseCwiseMul", *MATRIX, normal(*shape)) for shape in ((4,), (2, 4, 5))],
    case("SparseTensorDenseAdd", *SHUFFLED, normal(4, 5)),
    refusal("SparseTensorDenseAdd", *MATRIX, normal(5)),
    refusal("SparseTensorDenseAdd", *OUTSIDE, normal(4, 5)),
    *[
        product((4 + (not a), 3)[:: -1 if b else 1], dtype, adjoint_a=a, adjoint_b=b)
        for a in (False, True)
        for b in (False, True)
        for dtype in ("float64", "complex128")
    ],
    product((5, 2), "float16"),
    case("SparseTensorDenseMatMul", *EMPTY, normal(5, 2)),
    refusal("SparseTensorDenseMatMul", *MATRIX, normal(4, 2)),
    refusal("SparseTensorDenseMatMul", *OUTSIDE, normal(5, 2)),
    *[
        each if op == "Sum" else beyond_tensorflow(each)
        for op in ("Sum", "Max", "SumSparse", "MaxSparse")
        for each in (
            *[
                case(f"SparseReduce{op}", *CUBE, axes, keep_dims=keep)
                for axes in (1, [-1, 0], [0, 1, 2])
                for keep in (False, True)
            ],
            case(f"SparseReduce{op}", *SHUFFLED, [0]),
            case(f"SparseReduce{op}", *EMPTY, [1]),
        )
    ],
    refusal("SparseReduceSum", *MATRIX, [2]),
    *[case("SparseSoftmax", *tensor) for tensor in (MATRIX, CUBE)],
    case("SparseSoftmax", *SHUFFLED).without("tf_gradient", because="TensorFlow's ignores the reordering"),
    *[case("DenseToDenseSetOperation", SETS, SETS[::-1, :, :2] + 1, set_operation=name) for name in OPERATIONS],
    *[case("DenseToSparseSetOperation", SETS, *SPARSE_SETS, set_operation=name) for name in OPERATIONS],
    *[case("SparseToSparseSetOperation", *MORE_SETS, *SPARSE_SETS, set_operation=name) for name in OPERATIONS],
    case("DenseToSparseSetOperation", strings([["b", "a"]] * 4), *WORDS, set_operation="union"),
    refusal("DenseToDenseSetOperation", SETS, SETS[:1], set_operation="union"),
    refusal("DenseToDenseSetOperation", SETS, SETS, set_operation="xor"),
    *[case("SetSize", *tensor) for tensor in (SPARSE_SETS, WORDS)],
    refusal("SetSize", SHUFFLED[0], ints([1, 2, 3, 4]), SHUFFLED[2]),
    *[
        case(
            "EditDistance",
            *spelt("kitten", "", "abc", "", "flaw"),
            *spelt("sitting", "ab", "", ""),
            normalize=normalize,
        )
        for normalize in (True, False)
    ],
]
