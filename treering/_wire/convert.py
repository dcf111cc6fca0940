"""Between protobuf messages and records, whose fields have the same names.

Both directions pass through plain values with camelCase keys, and are driven by the descriptors.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message

from treering import limits
from treering.errors import InvalidArgumentException
from treering.model.bookmarks import EPOCH
from treering.model.commands import Command, parse_command
from treering.model.events import Envelope
from treering.model.identifiers import camel_case, snake_case
from treering.model.values import parse, printable
from treering.v1 import commands_pb2, event_service_pb2

T = TypeVar("T")
M = TypeVar("M", bound=Message)
Reader = Callable[[Any], Any]
Writer = Callable[[Any, Any], None]
# Takes the message, the field's name and the value, as `setattr` does.
FieldWriter = Callable[[Any, str, Any], None]

_POINT = "treering.v1.Point"
_STRUCT = "google.protobuf.Struct"
_VALUE = "google.protobuf.Value"
_TIMESTAMP = "google.protobuf.Timestamp"


def to_message(record: Any, message: M) -> M:
    """Fill a message from a record, or from a dict with camelCase keys."""
    try:
        _fill(message, msgspec.to_builtins(record, builtin_types=(datetime,)))
    except (TypeError, ValueError) as error:
        raise InvalidArgumentException(f"This cannot be sent: {printable(str(error))}.") from None
    return message


def from_message(message: Message, expected: type[T]) -> T:
    return parse(to_plain(message), expected)


def command_to_message(command: Command, message: commands_pb2.Command) -> None:
    inner = getattr(message, snake_case(type(command).__name__))
    inner.SetInParent()
    to_message(command, inner)


def command_from_message(message: commands_pb2.Command) -> Command:
    kind = message.WhichOneof("command")
    if kind is None:
        raise InvalidArgumentException("A command is empty, or unknown to this version.")
    inner = getattr(message, kind)
    fields = to_plain(inner)
    # Proto3 cannot tell an empty text from none; left out, it is reported as missing or defaults.
    return parse_command(inner.DESCRIPTOR.name, {k: v for k, v in fields.items() if v != ""})


def envelope_of(event: event_service_pb2.Event) -> Envelope:
    return Envelope(
        position=event.position,
        id=event.id,
        recorded_at=read_timestamp(event.recorded_at),
        request_id=event.request_id,
        ends_request=event.ends_request,
        metadata_json=event.metadata,
    )


def to_plain(message: Message) -> dict[str, Any]:
    """Fields that are optional and not set, and unspecified enums, are left out."""
    readers, blanks = _readers(message.DESCRIPTOR)
    plain = {key: blank() for key, blank in blanks}
    for field, value in message.ListFields():
        key, read = readers[field]
        plain[key] = read(value) if read else value
    return plain


@cache
def _readers(
    descriptor: Any,
) -> tuple[dict[Any, tuple[str, Reader | None]], list[tuple[str, type]]]:
    readers = {field: (field.json_name, _field_reader(field)) for field in descriptor.fields}
    return readers, [(x.json_name, blank) for x in descriptor.fields if (blank := _blank(x))]


def _blank(field: Any) -> type | None:
    """Makes what an unset field reads as. A point or Struct is empty, unless it is `optional`."""
    if field.containing_oneof:
        return None
    if is_repeated(field):
        return dict if _is_map(field) else list
    if field.message_type:
        return dict if field.message_type.full_name in (_POINT, _STRUCT) else None
    return None if field.enum_type else type(field.default_value)


def is_repeated(field: Any) -> bool:
    # Older versions of protobuf have only `label`, and newer ones only `is_repeated`.
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _field_reader(field: Any) -> Reader | None:
    """None for a value that is plain already."""
    if _is_map(field):
        return dict
    read = _value_reader(field)
    if not is_repeated(field):
        return read
    return (lambda values: list(map(read, values))) if read else list


def _value_reader(field: Any) -> Reader | None:
    if field.type == FieldDescriptor.TYPE_ENUM:
        names = _enum_names(field.enum_type)
        return lambda number: names.get(number) or f"number {number}"
    if field.type != FieldDescriptor.TYPE_MESSAGE:
        return None
    special: dict[str, Reader] = {
        _POINT: lambda point: dict(point.coordinates),
        _STRUCT: read_struct,
        _VALUE: _read_json,
        _TIMESTAMP: read_timestamp,
    }
    return special.get(field.message_type.full_name, to_plain)


def _enum_names(enum: Any) -> dict[int, str]:
    prefix = len(snake_case(enum.name)) + 1
    return {value.number: camel_case(value.name[prefix:]) for value in enum.values if value.number}


def read_timestamp(timestamp: Any) -> datetime:
    try:
        return EPOCH + timedelta(0, timestamp.seconds, timestamp.nanos // 1_000)
    except OverflowError:
        raise InvalidArgumentException("A time must lie between the years 1 and 9999.") from None


def read_struct(struct: Any) -> dict[str, Any]:
    # A Struct has no key order, so sorting makes equal input give equal events.
    fields = struct.fields
    return {key: _read_json(fields[key]) for key in sorted(fields)}


def _read_json(value: Any) -> Any:
    if text := value.string_value:
        return text
    match value.WhichOneof("kind"):
        case "string_value":
            return ""
        case "number_value":
            number = value.number_value
            is_whole = number.is_integer() and abs(number) <= limits.LARGEST_INTEGER
            return int(number) if is_whole else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return read_struct(value.struct_value)
        case "list_value":
            return [_read_json(each) for each in value.list_value.values]
    return None


def _fill(message: Any, plain: dict[str, Any]) -> None:
    writers = _writers(message.DESCRIPTOR)
    for key, value in plain.items():
        if value is not None and value != ():
            name, write = writers[key]
            write(message, name, value)


@cache
def _writers(descriptor: Any) -> dict[str, tuple[str, FieldWriter]]:
    return {field.json_name: (field.name, _field_writer(field)) for field in descriptor.fields}


def _field_writer(field: Any) -> FieldWriter:
    if _is_map(field):
        return lambda message, name, entries: _write_map(getattr(message, name), entries)
    if field.type == FieldDescriptor.TYPE_MESSAGE:
        return _message_writer(field)
    if field.type == FieldDescriptor.TYPE_ENUM:
        numbers = {text: number for number, text in _enum_names(field.enum_type).items()}
        if is_repeated(field):
            return lambda message, name, texts: _extend(message, name, [numbers[t] for t in texts])
        return lambda message, name, text: setattr(message, name, numbers[text])
    return _extend if is_repeated(field) else setattr


def _extend(message: Any, name: str, values: Any) -> None:
    getattr(message, name).extend(values)


def _write_map(target: Any, entries: dict[str, Any]) -> None:
    if not isinstance(entries, dict):
        raise TypeError(f"{entries!r:.80} is no mapping")
    # Several times as fast as `update`.
    for key, value in entries.items():
        target[key] = value


def _message_writer(field: Any) -> FieldWriter:
    special: dict[str, Writer] = {
        _POINT: lambda point, coordinates: _write_map(point.coordinates, coordinates),
        _STRUCT: write_struct,
        _VALUE: _write_json,
        _TIMESTAMP: write_timestamp,
    }
    fill = special.get(field.message_type.full_name, _fill)

    def write_each(message: Any, name: str, values: list[Any]) -> None:
        for value in values:
            fill(getattr(message, name).add(), value)

    def write_one(message: Any, name: str, value: Any) -> None:
        inner = getattr(message, name)
        inner.SetInParent()
        fill(inner, value)

    return write_each if is_repeated(field) else write_one


def write_struct(struct: Any, values: dict[str, Any]) -> None:
    fields = struct.fields
    for key, value in values.items():
        # Most values are texts, for which the Struct's own way takes twice as long.
        if type(value) is str:
            fields[key].string_value = value
        else:
            struct[key] = value


def _write_json(target: Any, value: Any) -> None:
    ParseDict(value, target)


def write_timestamp(timestamp: Any, moment: datetime) -> None:
    # Several times as fast as FromDatetime, and each node has up to four.
    since = (moment if moment.tzinfo else moment.astimezone()) - EPOCH
    timestamp.seconds = since.days * 86_400 + since.seconds
    timestamp.nanos = since.microseconds * 1_000
