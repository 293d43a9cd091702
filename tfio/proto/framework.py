"""Messages that checkpoints and graphs share: types, shapes, tensors and versions."""

from tfio import dtypes
from tfio.proto.schema import Schema, repeated


def _data_types() -> dict[str, int]:
    spelling = {"float32": "float", "float64": "double", "float16": "half"}
    plain = {f"DT_{spelling.get(t.name, t.name).upper()}": t.as_datatype_enum for t in dtypes.ALL}
    references = {f"{name}_REF": number + dtypes.REF_OFFSET for name, number in plain.items()}
    return {"DT_INVALID": 0, **plain, **references}


_schema = Schema(__name__)
_schema.enum("DataType", _data_types())
_schema.message("OpaqueValue")  # for a message whose fields do not matter
_schema.message("TensorShapeDim", size=(1, "int64"))
_schema.message("TensorShapeProto", dim=repeated(2, "TensorShapeDim"), unknown_rank=(3, "bool"))
_schema.message("VersionDef", producer=(1, "int32"), min_consumer=(2, "int32"), bad_consumers=repeated(3, "int32"))
_schema.message(
    "VariantTensorDataProto", type_name=(1, "string"), metadata=(2, "bytes"), tensors=repeated(3, "TensorProto")
)
_schema.message(
    "TensorProto",
    dtype=(1, "DataType"),
    tensor_shape=(2, "TensorShapeProto"),
    tensor_content=(4, "bytes"),
    float_val=repeated(5, "float"),
    double_val=repeated(6, "double"),
    int_val=repeated(7, "int32"),
    string_val=repeated(8, "bytes"),
    scomplex_val=repeated(9, "float"),
    int64_val=repeated(10, "int64"),
    bool_val=repeated(11, "bool"),
    dcomplex_val=repeated(12, "double"),
    half_val=repeated(13, "int32"),
    variant_val=repeated(15, "VariantTensorDataProto"),
    uint32_val=repeated(16, "uint32"),
    uint64_val=repeated(17, "uint64"),
    float8_val=(18, "bytes"),
)
_messages = _schema.build()

TensorProto = _messages["TensorProto"]
TensorShapeProto = _messages["TensorShapeProto"]
VariantTensorDataProto = _messages["VariantTensorDataProto"]
