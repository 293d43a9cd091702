import pytest
from google.protobuf.descriptor import FieldDescriptor

from tfio.proto import graph


def differences(ours, theirs, seen):
    """Where our message type, and those it contains, disagree with TensorFlow's."""
    if ours.full_name in seen:
        return
    seen.add(ours.full_name)
    for field in ours.fields:
        other = theirs.fields_by_name.get(field.name)
        if other is None or (field.number, field.type, field.is_repeated) != (
            other.number,
            other.type,
            other.is_repeated,
        ):
            yield field.full_name
        elif field.type == FieldDescriptor.TYPE_MESSAGE:
            yield from differences(field.message_type, other.message_type, seen)
        elif field.type == FieldDescriptor.TYPE_ENUM:
            numbers = {value.name: value.number for value in other.enum_type.values}
            yield from (value.name for value in field.enum_type.values if numbers.get(value.name) != value.number)


def test_graph_messages_agree_with_tensorflow(tf):
    from tensorflow.core.protobuf import saved_model_pb2

    assert list(differences(graph.SavedModel.DESCRIPTOR, saved_model_pb2.SavedModel.DESCRIPTOR, set())) == []


@pytest.mark.parametrize("unknown", [b"\x32\x03\x0a\x01x", b"\xf8\x07\x05"])
def test_undeclared_fields_survive_a_rewrite(unknown):
    node = graph.NodeDef.FromString(b"\x0a\x01a" + unknown)
    node.name = "b"
    assert node.SerializeToString() == b"\x0a\x01b" + unknown
