"""Sparse tensors."""

import numpy as np

from tests.runtime.ops.table import case, ints, normal, program, refusal, strings


def sparse(indices, shape, values=None):
    indices = ints(indices, "int64").reshape(len(indices), len(shape))
    return indices, normal(len(indices)) if values is None else values, ints(shape, "int64")


MATRIX = sparse([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3]], [4, 5])
WORDS = sparse([[1, 0], [1, 2], [3, 4]], [4, 5], strings(["a", "", "cd"]))
CUBE = sparse([[0, 0, 1], [0, 2, 0], [0, 2, 1], [1, 0, 0], [1, 2, 1], [1, 2, 3]], [2, 3, 4])
SHUFFLED = sparse([[2, 1], [0, 3], [2, 0], [0, 1]], [4, 5])
OUTSIDE = sparse([[0, 1], [4, 0]], [4, 5])
EMPTY = sparse([], [4, 5])
ZERO = np.array(0.5)
COUNTED, COUNTED_SPLITS = ints([[1, 3, 1], [0, 7, 3]]), ints([0, 2, 2, 6], "int64")
COUNTED_SPARSE = MATRIX[0], ints([4, 4, 0, 2, 0]), MATRIX[2]
ROWS, SEGMENTS = ints([3, 0, 0, 2, 3]), ints([0, 0, 2, 2, 2])
KINDS = ("Sum", "Mean", "SqrtN")


def to_dense(tensor, default=ZERO, make=case, **attrs):
    indices, values, shape = tensor
    return make("SparseToDense", indices, shape, values, default, **attrs)


def beyond_tensorflow(each):
    return each.without("tf_gradient", because="TensorFlow has none")


def counting(op, *inputs, weights, **attrs):
    unweighted = [case(op, *inputs, weights.ravel()[:0], binary_output=binary, **attrs) for binary in (True, False)]
    found = [*unweighted, case(op, *inputs, weights, binary_output=False, **attrs)]
    return [each.without("gradient", because="TensorFlow has none") for each in found]


def packed(tensor, out_type):
    @program(*tensor)
    def packed_sparse(ops, indices, values, shape):
        one = ops.SerializeSparse(indices, values, shape, out_type=out_type)
        rows = ops.SerializeManySparse(indices, values, shape, out_type=out_type)
        return [ops.DeserializeSparse(x, dtype=values.dtype) for x in (one, rows, ops.Reshape(rows, [2, -1, 3]))]

    return packed_sparse.without("gradient", because="TensorFlow has none")


@program(*WORDS)
def unequal_shapes(ops, indices, values, shape):
    rows = [ops.SerializeSparse(indices, values, shape), ops.SerializeSparse(indices[:1], values[:1], [9, 1])]
    return ops.DeserializeManySparse(ops.Pack(rows), dtype="string")


CASES = [
    *[packed(tensor, out_type) for tensor in (CUBE, WORDS) for out_type in ("string", "variant")],
    unequal_shapes,
    case("SerializeManySparse", *COUNTED_SPARSE),
    refusal("DeserializeSparse", strings(["a", "b", "c"]), dtype="int32"),
    *[to_dense(tensor) for tensor in (MATRIX, CUBE, EMPTY)],
    to_dense(WORDS, strings("-\0")),
    to_dense(SHUFFLED, validate_indices=False),
    case("SparseToDense", ints([1, 3]), [5], True, False),
    case("SparseToDense", ints(2), [3], 7, 1),
    *[to_dense(tensor, make=refusal) for tensor in (SHUFFLED, OUTSIDE, sparse([[1], [1]], [2]))],
    *[case("SparseFillEmptyRows", *tensor, ZERO) for tensor in (MATRIX, CUBE, SHUFFLED, EMPTY, sparse([], [0, 2]))],
    case("SparseFillEmptyRows", *WORDS, "?"),
    refusal("SparseFillEmptyRows", *OUTSIDE, ZERO),
    beyond_tensorflow(case("SparseFillEmptyRowsGrad", ints([3, 0], "int64"), normal(5))),
    *[case("SparseReshape", CUBE[0], CUBE[2], ints(shape, "int64")) for shape in ([-1], [4, -1, 2], [2, 3, 4])],
    case("SparseReshape", EMPTY[0], ints([0, 5], "int64"), ints([-1, 2], "int64")),
    *[refusal("SparseReshape", CUBE[0], CUBE[2], shape) for shape in ([5, -1], [-1, -1], [23])],
    *[case("SparseReorder", *tensor) for tensor in (SHUFFLED, WORDS, EMPTY)],
    *[
        case("SparseConcat", *map(list, zip(MATRIX, EMPTY, MATRIX, strict=True)), concat_dim=axis).without(
            "gradient", because="TensorFlow has none"
        )
        for axis in (0, -1)
    ],
    refusal("SparseConcat", *map(list, zip(MATRIX, sparse([], [3, 3]), strict=True)), concat_dim=0),
    *[
        case("SparseSlice", *MATRIX, start, size)
        for start, size in (([0, 1], [3, 2]), ([2, 1], [9, 9]), ([7, 0], [1, 1]))
    ],
    refusal("SparseSlice", *MATRIX, [0], [1]),
    case("SparseSliceGrad", normal(2), MATRIX[0], [2, 1], [[0, 0], [0, 2]]).without(
        "gradient", because="TensorFlow has none"
    ),
    *[
        case("SparseSplit", axis, *MATRIX, num_split=count).without("gradient", because="TensorFlow has none")
        for axis, count in ((0, 2), (-1, 3))
    ],
    refusal("SparseSplit", 0, *MATRIX, num_split=5),
    *counting("DenseBincount", COUNTED, 5, weights=normal(2, 3)),
    *counting("DenseBincount", COUNTED[0].astype("int64"), 9, weights=ints([1, 2, 3])),
    *counting("SparseBincount", *COUNTED_SPARSE, 4, weights=normal(5)),
    *counting("RaggedBincount", COUNTED_SPLITS, COUNTED.ravel(), 5, weights=normal(6)),
    refusal("DenseBincount", -COUNTED, 5, normal(0)),
    refusal("DenseBincount", COUNTED, -1, normal(0)),
    *[
        each.without("export", because="TensorFlow needs to know that weights are empty")
        for each in counting("DenseCountSparseOutput", COUNTED, weights=normal(2, 3))
    ],
    *counting("DenseCountSparseOutput", COUNTED[0], weights=normal(3), minlength=6),
    *counting("SparseCountSparseOutput", *COUNTED_SPARSE, weights=normal(5), maxlength=3),
    *counting("RaggedCountSparseOutput", COUNTED_SPLITS, COUNTED.ravel(), weights=normal(6), minlength=2),
    *[case(f"SparseSegment{kind}", normal(5, 2, 3), ROWS, SEGMENTS) for kind in KINDS],
    *[case(f"SparseSegment{kind}", normal(4, dtype="float16"), ROWS, SEGMENTS.astype("int64")) for kind in KINDS],
    case("SparseSegmentMean", normal(4, 2), ROWS[:0], SEGMENTS[:0]).without(
        "tf_gradient", because="TensorFlow's is uninitialised"
    ),
    case("SparseSegmentSum", normal(4, 2, dtype="int32"), ROWS, SEGMENTS),
    *[case(f"SparseSegment{kind}WithNumSegments", normal(4, 2), ROWS, SEGMENTS, 5) for kind in KINDS],
    *[beyond_tensorflow(case(f"SparseSegment{kind}Grad", normal(3, 2), ROWS, SEGMENTS, 6)) for kind in KINDS],
    *[beyond_tensorflow(case(f"SparseSegment{kind}GradV2", normal(3, 2), ROWS, SEGMENTS, 6)) for kind in KINDS],
    refusal("SparseSegmentSum", normal(3, 2), ROWS, SEGMENTS),
    refusal("SparseSegmentSum", normal(4, 2), ROWS, SEGMENTS[::-1]),
    refusal("SparseSegmentSumWithNumSegments", normal(4, 2), ROWS, SEGMENTS, 2),
]
