"""Ragged tensors."""

import numpy as np

from tests.runtime.ops.table import case, ints, normal, program, refusal, strings

OUTER, INNER = ints([0, 3, 3, 4], "int64"), ints([0, 2, 2, 5, 6], "int64")
ROW_IDS = [ints(4, "int64"), ints([0, 0, 0, 2], "int64"), ints([0, 0, 2, 2, 2, 3], "int64")]
WORDS, DEFAULT = strings(list("abcdef")), np.array(0.5)


def to_tensor(shape, values, default, partitions, make=case):
    by_ids = partitions[0].ndim == 0
    kinds = (
        ["FIRST_DIM_SIZE", *["VALUE_ROWIDS"] * (len(partitions) - 1)] if by_ids else ["ROW_SPLITS"] * len(partitions)
    )
    return make("RaggedTensorToTensor", shape, values, default, partitions, row_partition_types=kinds)


def packed(values, splits, batched, shape=None):
    @program(values, *splits)
    def packed_ragged(ops, values, *splits):
        variant = ops.RaggedTensorToVariant(list(splits), values, batched_input=batched)
        variant = variant if shape is None else ops.Reshape(variant, shape)
        ranks = {"input_ragged_rank": -1, "output_ragged_rank": len(splits) + (len(shape) - 1 if shape else 0)}
        return ops.RaggedTensorFromVariant(variant, Tvalues=values.dtype, **ranks)

    return packed_ragged.without("shapes", because="a variant hides the rank of its values")


@program(normal(6, 2))
def gradient_of_packed_rows(ops, values):
    variant = ops.RaggedTensorToVariant([INNER], values, batched_input=True)
    return ops.RaggedTensorToVariantGradient(variant, INNER, [6, 2], Tvalues="float64")


CASES = [
    *[packed(normal(6, 2), splits, batched) for splits in ([], [INNER], [OUTER, INNER]) for batched in (False, True)],
    packed(WORDS, [INNER], True, [2, 2]),
    packed(normal(0), [ints([0], "int64")] * 2, True),
    gradient_of_packed_rows.without("tf_gradient", because="TensorFlow has none"),
    *[to_tensor(shape, normal(6), DEFAULT, [INNER]) for shape in (-1, [-1, 2], [6, 4], [2, -1])],
    *[to_tensor(shape, normal(6), DEFAULT, parts) for shape in (-1, [2, 4, 1]) for parts in ([OUTER, INNER], ROW_IDS)],
    *[to_tensor([-1, 4, 2], normal(6, 2), default, [INNER.astype("int32")]) for default in (DEFAULT, normal(2))],
    to_tensor(-1, WORDS, strings(""), [INNER]),
    to_tensor([-1, 3], normal(0), DEFAULT, [ints([0, 0, 0], "int64")]),
    to_tensor([4], normal(6), DEFAULT, [INNER], refusal),
    to_tensor(-1, normal(6, 2), normal(3), [INNER], refusal),
    case("RaggedTensorToSparse", [OUTER, INNER], normal(6, 2)),
    case("RaggedTensorToSparse", [INNER.astype("int32")], WORDS),
    case("RaggedTensorToSparse", [ints([0], "int64")], normal(0)),
    refusal("RaggedTensorToSparse", [INNER], normal(5)),
    refusal("RaggedTensorToSparse", [INNER[::-1]], normal(6)),
    case("RaggedRange", ints([2, 5, 8, 0]), ints([3, 5, 1, 7]), ints([1, 1, -3, 2])),
    case("RaggedRange", 0, ints([3, -1, 2], "int64"), 1, Tsplits="int32"),
    case("RaggedRange", 1, 4, 1),
    case("RaggedRange", np.float32([0, 2]), 1.0, np.float32([0.3, -0.25])).without(
        "gradient", "vectorized", because="the values decide the shape"
    ),
    refusal("RaggedRange", 0, 1, 0),
    refusal("RaggedRange", [0, 1], [1, 2, 3], 1),
    case("RaggedGather", [INNER], normal(6, 2), ints([2, 1, 0, 2]), OUTPUT_RAGGED_RANK=1),
    case("RaggedGather", [OUTER, INNER], normal(6), ints([[2, 0], [0, 1]], "int64"), OUTPUT_RAGGED_RANK=3),
    case("RaggedGather", [OUTER, INNER], WORDS, ints(0), OUTPUT_RAGGED_RANK=1),
    case("RaggedGather", [INNER], WORDS, ints([]), OUTPUT_RAGGED_RANK=1),
    refusal("RaggedGather", [INNER], WORDS, ints([4]), OUTPUT_RAGGED_RANK=1),
    case("RaggedFillEmptyRows", ROW_IDS[2], normal(6), 6, DEFAULT),
    refusal("RaggedFillEmptyRows", ROW_IDS[2], normal(6), 3, DEFAULT),
]
