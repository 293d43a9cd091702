"""The records of V1 and V2 checkpoints, the state file and the object graph."""

import tfio.proto.framework  # noqa: F401  (its messages must be in the pool first)
from tfio.proto.schema import Schema, oneof, repeated

_schema = Schema(__name__)
_schema.message("SliceExtent", start=(1, "int64"), **oneof("has_length", length=(2, "int64")))
_schema.message("TensorSliceProto", extent=repeated(1, "SliceExtent"))

_schema.message("BundleHeaderProto", num_shards=(1, "int32"), endianness=(2, "int32"), version=(3, "VersionDef"))
_schema.message(
    "BundleEntryProto",
    dtype=(1, "int32"),
    shape=(2, "TensorShapeProto"),
    shard_id=(3, "int32"),
    offset=(4, "int64"),
    size=(5, "int64"),
    crc32c=(6, "fixed32"),
    slices=repeated(7, "TensorSliceProto"),
)

_schema.message(
    "SavedSliceMeta",
    name=(1, "bytes"),
    shape=(2, "TensorShapeProto"),
    type=(3, "int32"),
    slice=repeated(4, "TensorSliceProto"),
)
_schema.message("SavedTensorSliceMeta", tensor=repeated(1, "SavedSliceMeta"), versions=(2, "VersionDef"))
_schema.message("SavedSlice", name=(1, "bytes"), slice=(2, "TensorSliceProto"), data=(3, "TensorProto"))
_schema.message("SavedTensorSlices", meta=(1, "SavedTensorSliceMeta"), data=(2, "SavedSlice"))

_schema.message(
    "CheckpointState",
    model_checkpoint_path=(1, "bytes"),
    all_model_checkpoint_paths=repeated(2, "bytes"),
    all_model_checkpoint_timestamps=repeated(3, "double"),
    last_preserved_timestamp=(4, "double"),
)

_schema.message("ObjectReference", node_id=(1, "int32"), local_name=(2, "string"))
_schema.message("SerializedTensor", name=(1, "string"), full_name=(2, "string"), checkpoint_key=(3, "string"))
_schema.message(
    "SlotVariableReference",
    original_variable_node_id=(1, "int32"),
    slot_name=(2, "string"),
    slot_variable_node_id=(3, "int32"),
)
_schema.message("WrappedBool", value=(1, "bool"))
_schema.message("RegisteredSaver", name=(1, "string"), object_name=(2, "string"))
_schema.message(
    "TrackableObject",
    children=repeated(1, "ObjectReference"),
    attributes=repeated(2, "SerializedTensor"),
    slot_variables=repeated(3, "SlotVariableReference"),
    registered_saver=(4, "RegisteredSaver"),
    has_checkpoint_values=(5, "WrappedBool"),
)
_schema.message("TrackableObjectGraph", nodes=repeated(1, "TrackableObject"))
_messages = _schema.build()

BundleEntryProto = _messages["BundleEntryProto"]
BundleHeaderProto = _messages["BundleHeaderProto"]
CheckpointState = _messages["CheckpointState"]
SavedTensorSlices = _messages["SavedTensorSlices"]
TensorSliceProto = _messages["TensorSliceProto"]
TrackableObjectGraph = _messages["TrackableObjectGraph"]
