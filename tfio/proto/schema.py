"""Declares messages in Python, so that tfio needs neither protoc nor generated code tied to one protobuf release.

The messages live in a private pool, so they keep TensorFlow's names without clashing with an imported TensorFlow.
"""

from typing import Any, NamedTuple

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

_Proto = descriptor_pb2.FieldDescriptorProto
_POOL = descriptor_pool.DescriptorPool()
_POOL.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
_files = [any_pb2.DESCRIPTOR.name]


class Field(NamedTuple):
    """A field: its number, and a scalar type or the name of a message or enum."""

    number: int
    type: str
    repeated: bool = False
    oneof: str | None = None
    key: str | None = None  # the key type, which makes the field a map


def repeated(number: int, type: str) -> Field:
    return Field(number, type, repeated=True)


def mapping(number: int, type: str, key: str = "string") -> Field:
    return Field(number, type, repeated=True, key=key)


def oneof(group: str, **fields: tuple[int, str]) -> dict[str, Field]:
    return {name: Field(number, type, oneof=group) for name, (number, type) in fields.items()}


class Schema:
    """One file of messages, which may refer to each other and to those of schemas built earlier."""

    def __init__(self, name: str) -> None:
        self._file = descriptor_pb2.FileDescriptorProto(
            name=name, package="tensorflow", syntax="proto3", dependency=_files
        )

    def enum(self, name: str, values: dict[str, int]) -> None:
        enum = self._file.enum_type.add(name=name)
        for label, number in values.items():
            enum.value.add(name=label, number=number)

    def message(self, name: str, /, **fields: Field | tuple[int, str]) -> None:
        _add_fields(self._file.message_type.add(name=name), fields)

    def build(self) -> dict[str, Any]:
        """The message classes, by name."""
        file = _POOL.AddSerializedFile(self._file.SerializeToString())
        _files.append(file.name)
        return {name: message_factory.GetMessageClass(type) for name, type in file.message_types_by_name.items()}


class PackedTypes:
    """Finds the type of an `Any` that a text file spells out. One that tfio does not declare is read as empty."""

    def FindMessageTypeByName(self, name: str) -> Any:
        try:
            return _POOL.FindMessageTypeByName(name)
        except KeyError:
            return _POOL.FindMessageTypeByName("tensorflow.OpaqueValue")


def _add_fields(message: descriptor_pb2.DescriptorProto, fields: dict[str, Field | tuple[int, str]]) -> None:
    groups: list[str] = []
    for name, declared in fields.items():
        field = Field(*declared)
        label = _Proto.LABEL_REPEATED if field.repeated else _Proto.LABEL_OPTIONAL
        proto = message.field.add(name=name, number=field.number, label=label)
        if field.key:
            entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            _add_fields(entry, {"key": (1, field.key), "value": (2, field.type)})
            proto.type_name = entry.name
        elif field.type.islower():
            proto.type = getattr(_Proto, f"TYPE_{field.type.upper()}")
        else:
            proto.type_name = field.type
        if field.oneof:
            if field.oneof not in groups:
                groups.append(field.oneof)
                message.oneof_decl.add(name=field.oneof)
            proto.oneof_index = groups.index(field.oneof)
