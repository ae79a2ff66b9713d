"""Message classes for the protobuf library, made from a table instead of by `protoc`."""

import re
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ..errors import UserError
from ..files import Bytes

_Field = descriptor_pb2.FieldDescriptorProto
_FIELD = re.compile(r"(\d+) (\w+) ([!*]?)(\w+)(?:=(\S+))?")
_Features = descriptor_pb2.FeatureSet


def message_classes(schema: dict[str, str]) -> dict[str, Any]:
    """A class for each row, such as `"Block": "1 idx !int32; 3 ops *Op; 5 next int32=-1"`.

    `!` marks a required field and `*` a repeated one, which is read packed or not. An enum is an
    `int32`. Fields that a row leaves out are kept, and written back after the others.
    """
    # This edition has proto2's wire format, and unlike proto2 checks that a `string` is UTF-8.
    file = descriptor_pb2.FileDescriptorProto(
        name="schema.proto", syntax="editions", edition=descriptor_pb2.EDITION_2023
    )
    file.options.features.repeated_field_encoding = _Features.EXPANDED
    for message, row in schema.items():
        fields = file.message_type.add(name=message).field
        for number, name, mark, kind, default in _FIELD.findall(row):
            label = _Field.LABEL_REPEATED if mark == "*" else _Field.LABEL_OPTIONAL
            field = fields.add(name=name, number=int(number), label=label)
            if mark == "!":
                field.options.features.field_presence = _Features.LEGACY_REQUIRED
            if kind in schema:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
            if default:
                field.default_value = default
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in schema
    }


def parse(message_class: Any, data: Bytes, what: str) -> Any:
    """The message in `data`. `what` names it in the error, as in "an ONNX model"."""
    try:
        message = message_class.FromString(data)
    except DecodeError:
        raise UserError(f"is not {what}, or is damaged or cut short") from None
    if not message.IsInitialized():
        raise UserError(f"is not {what}, or is damaged: a required field is missing")
    return message
