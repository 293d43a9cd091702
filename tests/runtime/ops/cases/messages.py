"""Fields of protocol buffers."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from tests.runtime.ops.cases.examples import RECORDS
from tests.runtime.ops.table import case, refusal, strings

FILES = text_format.Parse(
    r"""file {
        name: "shop" package: "shop"
        enum_type { name: "Size" value { name: "SMALL" number: 3 } value { name: "LARGE" number: 5 } }
        message_type {
            name: "Item"
            field { name: "parts" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Item" }
            field { name: "name" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING default_value: "none" }
            field { name: "prices" number: 3 label: LABEL_REPEATED type: TYPE_FLOAT options { packed: true } }
            field { name: "change" number: 4 label: LABEL_OPTIONAL type: TYPE_SINT32 default_value: "-7" }
            field { name: "size" number: 5 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: ".shop.Size" }
            field { name: "id" number: 6 label: LABEL_OPTIONAL type: TYPE_UINT64 }
            field { name: "flags" number: 7 label: LABEL_REPEATED type: TYPE_BOOL }
            field { name: "mask" number: 8 label: LABEL_OPTIONAL type: TYPE_FIXED32 }
        }
    }""",
    descriptor_pb2.FileDescriptorSet(),
)
Item = message_factory.GetMessages(FILES.file, descriptor_pool.DescriptorPool())["shop.Item"]
FULL = Item(parts=[{"name": "a"}, {}], name="é\0", prices=[1.5, 2, 3], change=-2, size=5, id=2**64 - 1, mask=2**32 - 1)
ITEMS = strings(
    [[FULL.SerializeToString(), b""], [FULL.SerializeToString() + b"\x12\x01z", Item(flags=[True]).SerializeToString()]]
)
FIELDS = {
    "prices": "float32",
    "parts": "string",
    "name": "string",
    "change": "int64",
    "size": "int32",
    "id": "uint64",
    "flags": "bool",
    "mask": "uint32",
}


def decode(data, fields, make=case, message="shop.Item"):
    attrs = {"field_names": list(fields), "output_types": list(fields.values())}
    source = b"bytes://" + FILES.SerializeToString()
    return make("DecodeProtoV2", data, message_type=message, descriptor_source=source, **attrs)


CASES = [
    *[decode(data, FIELDS) for data in (ITEMS, ITEMS[0, 1, ...])],
    decode(ITEMS, {"change": "int32", "mask": "uint64", "prices": "float64"}),
    case(
        "DecodeProtoV2",
        RECORDS[:3],
        message_type="tensorflow.Example",
        field_names=["features"],
        output_types=["string"],
    ),
    decode(ITEMS, {"absent": "int32"}, refusal),
    *[decode(ITEMS, {name: "int32"}, refusal) for name in ("name", "prices", "mask")],
    decode(ITEMS, {"name": "string"}, refusal, "shop.Absent"),
    decode(strings([b"\x0a\x05ab"]), FIELDS, refusal),
]
