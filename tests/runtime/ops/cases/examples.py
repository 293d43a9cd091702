"""Parsing examples and sequence examples."""

import numpy as np

from tests.runtime.ops.table import case, ints, refusal, refused, strings
from tfio.proto.example import Example, SequenceExample

Feature = type(Example().features.feature["any"])  # protobuf 5 takes no dictionaries as the values of maps
FeatureList = type(SequenceExample().feature_lists.feature_list["any"])
KINDS = {bytes: "bytes_list", float: "float_list", int: "int64_list"}


def feature(values):
    """A string names the kind of an empty list, and an empty list has no kind."""
    if isinstance(values, str):
        return Feature(**{values: {}})
    return Feature(**{KINDS[type(values[0])]: {"value": values}}) if values else Feature()


def features(named):
    return {"feature": {key: feature(values) for key, values in named.items()}}


def example(**named):
    return Example(features=features(named)).SerializeToString()


RECORDS = strings(
    [
        example(age=[3], xy=[1.5, -2.0], tags=[b"a", b"\xff", b""], ids=[-1, 2**40, 3, 4], unused=[1]),
        b"",
        example(age=[], tags="bytes_list", xy=[0.1, 1e30], ids=[7, 8]),
        example(age=[1], tags=[b"x"]) + example(age=[2]),
    ]
)
NOTHING = strings([""])[:0]
SPARSE = {"tags": "string", "ids": "int64", "absent": "float32"}
DENSE = {
    "age": ([], ints(-1, "int64")),
    "xy": ([2, 1], np.float32([[8], [9]])),
    "name": ([1], strings(["nobody"])),
}
PADDED = {"ids": ([None, 2], ints(-5, "int64")), "tags": ([None], strings("\0")), "absent": ([None], np.float32([1]))}


def parse(records, sparse=(), dense=(), ragged=(), version="ParseExampleV2"):
    sparse, dense, ragged = dict(sparse), dict(dense), dict(ragged)
    defaults = [default for _, default in dense.values()]
    attrs = {"sparse_types": list(sparse.values()), "dense_shapes": [shape for shape, _ in dense.values()]}
    if version == "ParseExample":
        return case(version, records, [], list(sparse), list(dense), defaults, **attrs)
    attrs["num_sparse"] = len(sparse)
    if version == "ParseSingleExample":
        return case(version, records, defaults, sparse_keys=list(sparse), dense_keys=list(dense), **attrs)
    attrs["ragged_value_types"] = list(ragged.values())
    attrs["ragged_split_types"] = ["int32", "int64", "int64"][: len(ragged)]
    return case(version, records, [], list(sparse), list(dense), list(ragged), defaults, **attrs)


def sequence(context, **lists):
    steps = {key: FeatureList(feature=map(feature, rows)) for key, rows in lists.items()}
    return SequenceExample(context=features(context), feature_lists={"feature_list": steps}).SerializeToString()


SEQUENCES = strings(
    [
        sequence(
            {"age": [3], "ids": [1, 2]}, xy=[[1.0, 2.0], [3.0, 4.0]], words=[[b"a"], [b"b"]], tags=[[b"c", b"d"], []]
        ),
        sequence({"tags": [b"t"], "xy": [0.5, 1.5]}, xy=[], tags=["bytes_list", [b"e"], [b"f", b"g", b"h"]]),
        sequence({}, xy=[[5.0, 6.0]], words=[[b"x"], [b"y"], [b"z"]], ids=[[7]]),
    ]
)
STEPS = {"xy": ("float32", [2]), "words": ("string", [])}


def parse_sequences(records, version, steps=STEPS, optional=("words",), ragged=False):
    sparse, ragged = ({}, SPARSE) if ragged else (SPARSE, {})
    keys = {
        "context_sparse_keys": list(sparse),
        "context_dense_keys": list(DENSE),
        "feature_list_sparse_keys": list(sparse),
        "feature_list_dense_keys": list(steps),
    }
    defaults = [default for _, default in DENSE.values()]
    attrs = {
        "context_sparse_types": list(sparse.values()),
        "context_dense_shapes": [shape for shape, _ in DENSE.values()],
        "feature_list_sparse_types": list(sparse.values()),
        "feature_list_dense_types": [dtype for dtype, _ in steps.values()],
        "feature_list_dense_shapes": [shape for _, shape in steps.values()],
    }
    if version == "ParseSingleSequenceExample":
        return case(version, records, list(optional), *keys.values(), defaults, "", **attrs)
    attrs |= {"Ncontext_sparse": len(sparse), "Nfeature_list_sparse": len(sparse), "Nfeature_list_dense": len(steps)}
    if version == "ParseSequenceExample":
        attrs |= {"Ncontext_dense": len(DENSE), "feature_list_dense_missing_assumed_empty": list(optional), **keys}
        return case(version, records, [], defaults, **attrs)
    for part in ("context", "feature_list"):
        attrs[f"{part}_ragged_value_types"] = list(ragged.values())
        attrs[f"{part}_ragged_split_types"] = ["int32", "int64", "int64"][: len(ragged)]
    named = map(list, (sparse, DENSE, ragged, sparse, steps, ragged))
    return case(version, records, [], *named, [key in optional for key in steps], defaults, **attrs)


PARSING = [
    *[parse_sequences(x, "ParseSequenceExampleV2") for x in (SEQUENCES, SEQUENCES[0, ...], SEQUENCES[1, ...], NOTHING)],
    *[parse_sequences(x, "ParseSequenceExampleV2", ragged=True) for x in (SEQUENCES, NOTHING)],
    parse_sequences(SEQUENCES, "ParseSequenceExample"),
    *[parse_sequences(SEQUENCES[at, ...], "ParseSingleSequenceExample") for at in range(3)],
    *[parse(records, SPARSE, DENSE) for records in (RECORDS, RECORDS[0, ...], NOTHING)],
    *[parse(records, dense=PADDED) for records in (RECORDS, RECORDS[0, ...], RECORDS[1:2])],
    *[parse(records, ragged=SPARSE) for records in (RECORDS, RECORDS[0, ...])],
    parse(RECORDS, SPARSE, DENSE, version="ParseExample"),
    *[parse(RECORDS[at, ...], SPARSE, DENSE, version="ParseSingleExample") for at in range(4)],
    parse(RECORDS[0, ...], dense=PADDED, version="ParseSingleExample"),
]

CASES = [
    *[each.without("gradient", because="defaults have none") for each in PARSING],
    refused(parse_sequences(SEQUENCES, "ParseSequenceExampleV2", optional=())),
    refused(parse_sequences(SEQUENCES, "ParseSequenceExampleV2", {"xy": ("float32", [3])})),
    refused(parse_sequences(SEQUENCES, "ParseSequenceExampleV2", {"xy": ("int64", [2])})),
    refused(parse(RECORDS, dense={"age": ([], ints([], "int64"))})),
    refused(parse(RECORDS, dense={"xy": ([3], np.float32([1, 2, 3]))})),
    refused(parse(RECORDS, dense={"xy": ([2], np.float32([1]))})),
    refused(parse(RECORDS, dense={"ids": ([None, 3], ints(0, "int64"))})),
    refused(parse(RECORDS, {"tags": "int64"})),
    refused(parse(strings([b"\x0a\x05ab"]), SPARSE)),
    refused(parse(RECORDS.reshape(2, 2), SPARSE)),
    case("DecodeJSONExample", strings(['{"features": {"feature": {"a": {"bytesList": {"value": ["/w=="]}}}}}', "{}"])),
    refusal("DecodeJSONExample", strings("{")),
]
