"""Feature crosses."""

from tests.runtime.ops.cases.sparse import sparse
from tests.runtime.ops.table import case, ints, refused, strings

WORDS = sparse([[0, 0], [0, 3], [2, 1], [3, 0]], [4, 5], strings(["a", "bé", "", "c"]))
IDS = sparse([[0, 0], [0, 1], [0, 2], [1, 0], [2, 0]], [4, 3], ints([-1, 2**40, 0, 7, 8], "int64"))
DENSE_WORDS, DENSE_IDS = strings([["p", "q"]] * 4), ints([[1], [-2], [3], [4]], "int64")
RAGGED = strings(["x", "y", "z", "w"]), ints([0, 2, 3, 4, 4])
FEATURES = [([WORDS, IDS], [DENSE_WORDS, DENSE_IDS]), ([IDS], []), ([], [DENSE_IDS, DENSE_WORDS])]


def components(tensors):
    return [[tensor[part] for tensor in tensors] for part in range(3)]


def cross(tensors, dense, out_type, buckets=0):
    hashing = {"hashed_output": out_type == "int64", "num_buckets": buckets, "hash_key": 0xDECAFCAFFE}
    return case("SparseCross", *components(tensors), dense, out_type=out_type, internal_type=out_type, **hashing)


def ragged_cross(order, out_type, buckets=0):
    hashing = {"hashed_output": out_type == "int64", "num_buckets": buckets, "hash_key": -3}
    inputs = [RAGGED[0]], [RAGGED[1]], *components([WORDS, IDS]), [DENSE_IDS]
    return case(
        "RaggedCross", *inputs, input_order=order, out_values_type=out_type, out_row_splits_type="int32", **hashing
    )


CASES = [
    *[cross(*features, "int64") for features in FEATURES],
    cross([WORDS, WORDS], [DENSE_WORDS], "string"),
    cross(*FEATURES[0], "int64", 100),
    refused(cross([WORDS], [DENSE_IDS[:3]], "int64")),
    *[case("SparseCrossV2", *components(tensors), dense, "+") for tensors, dense in FEATURES],
    *[case("SparseCrossHashed", *components(tensors), dense, 0, False, [1, 2]) for tensors, dense in FEATURES],
    case("SparseCrossHashed", *components([WORDS, IDS]), [DENSE_WORDS], 1000, True, [-1, 2]),
    *[ragged_cross("SRDS", out_type) for out_type in ("string", "int64")],
    ragged_cross("DSSR", "int64", 50),
    refused(ragged_cross("RRSD", "string")),
]
