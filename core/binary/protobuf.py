"""Makes the protobuf library's message classes from a schema, with no need for `protoc`.

Such messages can be edited and written. To read large tensors without a copy, use `protobuf_view`.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ..errors import UserError
from ..files import Bytes
from .schema import parse_schema

_Descriptor = descriptor_pb2.FieldDescriptorProto
_Features = descriptor_pb2.FeatureSet


def message_classes(rows: dict[str, str]) -> dict[str, Any]:
    """Return a class for each row of a schema.

    A list of numbers is read whether it is packed or not. Fields that a row leaves out are kept,
    and written back after the others.
    """
    # This edition has proto2's wire format, and unlike proto2 checks that a `string` is UTF-8.
    file = descriptor_pb2.FileDescriptorProto(
        name="schema.proto", syntax="editions", edition=descriptor_pb2.EDITION_2023
    )
    file.options.features.repeated_field_encoding = _Features.EXPANDED
    for message, fields in parse_schema(rows).items():
        descriptors = file.message_type.add(name=message).field
        for field in fields.values():
            label = _Descriptor.LABEL_REPEATED if field.is_list else _Descriptor.LABEL_OPTIONAL
            descriptor = descriptors.add(name=field.name, number=field.number, label=label)
            if field.is_required:
                descriptor.options.features.field_presence = _Features.LEGACY_REQUIRED
            if field.type in rows:
                descriptor.type, descriptor.type_name = _Descriptor.TYPE_MESSAGE, f".{field.type}"
            else:
                descriptor.type = getattr(_Descriptor, f"TYPE_{field.type.upper()}")
            if field.default:
                descriptor.default_value = str(field.default)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in rows
    }


def parse(message_class: Any, data: Bytes, what: str) -> Any:
    """Return the message in `data`. `what` names it in an error, as in "a Paddle program"."""
    try:
        message = message_class.FromString(data)
    except DecodeError:
        raise UserError(f"is not {what}, or is damaged or cut short") from None
    if not message.IsInitialized():
        raise UserError(f"is not {what}, or is damaged: a required field is missing")
    return message
