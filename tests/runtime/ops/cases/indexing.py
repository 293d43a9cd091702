"""Slicing, padding, rearranging, gathering and scattering."""

import numpy as np

from tests.runtime.ops.table import case, ints, normal, refusal, strings

X = normal(2, 3, 4)
WORDS = strings([["a", "b\0", ""], ["d", "e", "f"]])
BORDER = [[1, 0], [2, 1], [0, 3]]
PLACES = ints([[1, 2], [0, 0], [1, 2]])
STRAY = ints([[1, 3], [0, 1], [-1, 0]])


def no_oracle_gradient(each):
    return each.without("tf_gradient", because="TensorFlow has none, or fails at these arguments")


CASES = [
    case("ShapeN", [X, normal(), normal(5)], out_type="int64"),
    case("BroadcastArgs", ints([2, 1, 4]), ints([3, 1])),
    refusal("BroadcastArgs", ints([2]), ints([3])),
    case("ConjugateTranspose", normal(2, 3, dtype="complex128"), [1, 0]),
    case("LinSpace", 1.0, np.array(-2, "float32"), 7).without("gradient", because="TensorFlow has none"),
    case("LinSpace", 1.0, 5.0, 1),
    refusal("LinSpace", 1.0, 5.0, 0),
    *[case("Empty", ints([2, 3]), dtype=t, init=True) for t in ("float32", "bool")],
    *[case("OneHot", ints([[0, 2], [-1, 3]]), 3, 5.0, -1.0, axis=axis) for axis in (-1, 0, 1)],
    case("OneHot", ints(1, "uint8"), 2, "on", "off"),
    refusal("OneHot", ints([0]), -1, 1, 0),
    refusal("OneHot", ints([0]), 2, 1, 0, axis=-2),
    case("Split", -1, X, num_split=2),
    case("Split", ints(0), normal(0, 2), num_split=3),
    refusal("Split", 1, X, num_split=2),
    case("Concat", 1, [X, normal(2, 1, 4)]),
    case("ConcatOffset", 1, [ints([2, 3]), ints([2, 5]), ints([2, 1])]),
    refusal("ConcatOffset", 1, [ints([2, 3]), ints([1, 5])]),
    case("Slice", X, [1, 0, 1], [1, -1, 2]),
    case("Slice", WORDS, ints([2, 1], "int64"), ints([0, -1], "int64")),
    case("Slice", normal(), ints([]), ints([])),
    refusal("Slice", X, [0, 0, 3], [1, 1, 2]),
    refusal("Slice", X, [-1, 0, 0], [1, 1, 1]),
    case("Tile", X, [2, 1, 3]),
    case("Tile", X, ints([0, 1, 2], "int64")),
    case("Tile", WORDS, [1, 2]),
    refusal("Tile", X, [2, 2]),
    case("TileGrad", X, [2, 1, 2]).without("values", "tf_gradient", because="TensorFlow no longer runs it"),
    case("ReverseV2", X, [0, -1]),
    case("ReverseV2", WORDS, ints([])),
    refusal("ReverseV2", X, [0, -3]),
    case("Reverse", X, [True, False, True]),
    refusal("Reverse", X, [True]),
    case("ReverseSequence", X, ints([3, 0], "int64"), seq_dim=2),
    case("ReverseSequence", X, ints([2, 1, 2]), seq_dim=0, batch_dim=1),
    refusal("ReverseSequence", X, ints([4, 0]), seq_dim=1),
    case("Roll", X, [1, -5, 2], [0, -1, 2]),
    case("Roll", WORDS, 1, 1),
    refusal("Roll", X, [1, 2], [0]),
    case("Pad", X, BORDER),
    case("Pad", WORDS, ints([[1, 0], [0, 1]], "int64")),
    case("Pad", normal(0, 2), [[1, 1], [0, 0]]),
    case("PadV2", X, BORDER, -2.5),
    case("PadV2", WORDS, [[0, 1], [1, 0]], "x"),
    refusal("Pad", X, [[0, 0], [0, 0], [-1, 0]]),
    refusal("Pad", X, [[1, 1]]),
    *[case("MirrorPad", X, BORDER, mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
    *[case("MirrorPadGrad", normal(3, 6, 7), BORDER, mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
    refusal("MirrorPad", X, [[2, 0], [0, 0], [0, 0]], mode="REFLECT"),
    refusal("MirrorPad", X, BORDER, mode="WRAP"),
    case("SpaceToDepth", normal(2, 4, 6, 3), block_size=2),
    case("DepthToSpace", normal(2, 1, 2, 18), block_size=3),
    *[
        case(op, normal(2, 4, 2, 6), block_size=2, data_format="NCHW").without(
            "values", "tf_gradient", because="TensorFlow has this layout only on GPUs; see test_equivalents.py"
        )
        for op in ("SpaceToDepth", "DepthToSpace")
    ],
    refusal("SpaceToDepth", normal(1, 3, 4, 1), block_size=2),
    refusal("DepthToSpace", normal(1, 2, 2, 4), block_size=1),
    case("SpaceToBatchND", normal(2, 3, 4, 2), [2, 3], [[0, 1], [1, 1]]),
    case("SpaceToBatchND", X, ints([3]), ints([[0, 0]])).without("export", because="TensorFlow must know its rank"),
    case("BatchToSpaceND", normal(12, 2, 2, 2), [2, 3], [[0, 1], [2, 1]]),
    case("SpaceToBatch", normal(1, 2, 3, 2), [[0, 0], [1, 0]], block_size=2),
    case("BatchToSpace", normal(8, 1, 2, 2), [[0, 0], [1, 0]], block_size=2),
    refusal("SpaceToBatchND", X, [2], [[0, 0]]),
    refusal("BatchToSpaceND", X, [3], [[0, 0]]),
    *[case("GatherV2", X, ints([[1, 0], [1, 1]]), axis) for axis in (0, 1, -1)],
    *[case("GatherV2", X, ints([[1, 0], [2, 2]]), axis, batch_dims=1) for axis in (1, 2)],
    no_oracle_gradient(case("GatherV2", X, ints([[[3], [0], [1]], [[2], [2], [0]]]), 2, batch_dims=-1)),
    case("GatherV2", X, ints(2, "int64"), ints(1)),
    case("GatherV2", X, ints([]), 1),
    case("GatherV2", WORDS[0], ints(1), 0),
    case("Gather", X, ints([1, 1, 0])),
    *[refusal("GatherV2", X, ints([index]), 0) for index in (-1, 2)],
    refusal("GatherV2", X, ints([[0], [0], [0]]), 1, batch_dims=1),
    *[case("GatherNd", X, places) for places in (PLACES, PLACES[None, :, :1], PLACES[:0])],
    *[no_oracle_gradient(case("GatherNd", X, places)) for places in (PLACES[0], PLACES[:, :0])],
    case("GatherNd", WORDS, PLACES[0]),
    no_oracle_gradient(case("GatherNd", X, STRAY, bad_indices_policy="IGNORE")),
    refusal("GatherNd", X, STRAY),
    refusal("GatherNd", X, ints([[0, 0, 0, 0]])),
    case("ScatterNd", PLACES, normal(3, 4), [2, 3, 4]),
    case("ScatterNd", PLACES, np.array([True, False, True]), [2, 3]),
    case("ScatterNd", PLACES[:0], normal(0), [2, 3]),
    no_oracle_gradient(case("ScatterNd", STRAY, normal(3), [2, 3], bad_indices_policy="IGNORE")),
    refusal("ScatterNd", STRAY, normal(3), [2, 3]),
    refusal("ScatterNd", PLACES, normal(3, 2), [2, 3, 4]),
    *[case(f"TensorScatter{kind}", X, PLACES, normal(3, 4)) for kind in ("Add", "Sub", "Max", "Min")],
    case("ScatterNdNonAliasingAdd", X, PLACES, normal(3, 4)),
    case("TensorScatterUpdate", X, PLACES[:2], normal(2, 4)),
    case("TensorScatterUpdate", WORDS, PLACES, strings(["x", "y", "z"])),
    case("TensorScatterAdd", normal(2, 3, dtype="float16"), PLACES, normal(3, dtype="float16")),
    refusal("TensorScatterUpdate", X, STRAY, normal(3, 4)),
    *[
        no_oracle_gradient(case(op, X.astype("float32"), ints([-1]), normal(1, 3, 4, dtype="float32")))
        for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    ],
    case("TensorStridedSliceUpdate", X, [1, 0], [2, 3], [1, 2], normal(2, 4), shrink_axis_mask=1),
    case("TensorStridedSliceUpdate", X, [0, 1], [0, 0], [1, 1], normal(), ellipsis_mask=1, end_mask=2),
]

CASES += [
    each.without("tf_gradient", because="TensorFlow has none")
    for each in (
        case("XlaDynamicSlice", normal(4, 5), ints([1, 4]), [2, 3]),
        case("XlaDynamicUpdateSlice", normal(4, 5), normal(2, 2), ints([3, 1])),
        case("XlaSharding", normal(3)),
        case("ParallelConcat", [normal(1, 2), normal(1, 2, seed=1)], shape=[2, 2]).without(
            "export", because="TensorFlow must know every size"
        ),
    )
]
