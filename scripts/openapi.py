"""Prints the OpenAPI description of the HTTP ports, from a descriptor set with source info."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2 as pb

from treering._server.rpc.http.caching import is_read

Json = dict[str, Any]
# Where a declaration is in its file: field numbers of descriptor.proto, and indexes, in turn.
Place = tuple[int, ...]

_PACKAGE = "treering.v1"
# Users implement it, and the command service calls it.
_NOT_SERVED = {"CommandHookService"}
# A service's methods, a message's fields and an enum's values all have this number.
_MEMBERS = pb.DescriptorProto.FIELD_FIELD_NUMBER
_Field = pb.FieldDescriptorProto
_TEXT = {"type": "string"}
_SCALARS: dict[int, Json] = {
    _Field.TYPE_BOOL: {"type": "boolean"},
    _Field.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    _Field.TYPE_DOUBLE: {"type": "number", "format": "double"},
    _Field.TYPE_INT32: {"type": "integer", "format": "int32"},
    # Answers have it as text.
    _Field.TYPE_INT64: {"type": ["string", "integer"], "format": "int64"},
    _Field.TYPE_STRING: _TEXT,
}
_WELL_KNOWN: dict[str, Json] = {
    ".google.protobuf.Struct": {"type": "object", "additionalProperties": True},
    ".google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    ".google.protobuf.Value": {},
}
_STREAMED = (
    "Each message comes after five bytes: 0, and its length as a big-endian number. "
    "The last has 2 in place of 0, and is `{}` or has an `error`."
)


def _ref(kind: str, name: str) -> Json:
    return {"$ref": f"#/components/{kind}/{name}"}


def _schema_of(type_name: str) -> Json:
    if type_name in _WELL_KNOWN:
        return _WELL_KNOWN[type_name]
    return _ref("schemas", type_name.removeprefix(f".{_PACKAGE}."))


def _described(part: Json, *texts: str) -> Json:
    description = "\n\n".join(filter(None, texts))
    return part | {"description": description} if description else part


class _ProtoFile:
    def __init__(self, file: pb.FileDescriptorProto) -> None:
        self._file = file
        self._comments = {
            tuple(each.path): "\n\n".join(
                " ".join(paragraph.split())
                for paragraph in f"{each.leading_comments} {each.trailing_comments}".split("\n\n")
            )
            for each in file.source_code_info.location
        }
        self._services = {
            (file.SERVICE_FIELD_NUMBER, index): each
            for index, each in enumerate(file.service)
            if each.name not in _NOT_SERVED
        }

    def tags(self) -> Iterator[Json]:
        for place, service in self._services.items():
            yield _described({"name": service.name}, self._comments[place])

    def paths(self) -> Iterator[tuple[str, Json]]:
        for place, service in self._services.items():
            for index, method in enumerate(service.method):
                if not method.client_streaming:
                    comment = self._comments[(*place, _MEMBERS, index)]
                    item = _path_item(service.name, method, comment)
                    yield f"/{_PACKAGE}.{service.name}/{method.name}", item

    def schemas(self) -> Iterator[tuple[str, Json]]:
        for index, message in enumerate(self._file.message_type):
            yield from self._message(message, (self._file.MESSAGE_TYPE_FIELD_NUMBER, index))
        for index, enum in enumerate(self._file.enum_type):
            yield enum.name, self._enum(enum, (self._file.ENUM_TYPE_FIELD_NUMBER, index))

    def _message(
        self, message: pb.DescriptorProto, place: Place, outer: str = ""
    ) -> Iterator[tuple[str, Json]]:
        name = outer + message.name
        properties = {
            each.json_name: _described(
                _field(each, message),
                self._comments[(*place, _MEMBERS, index)],
                _alternatives(each, message),
            )
            for index, each in enumerate(message.field)
        }
        yield name, _described({"type": "object", "properties": properties}, self._comments[place])
        for index, nested in enumerate(message.nested_type):
            if not nested.options.map_entry:
                inner = (*place, message.NESTED_TYPE_FIELD_NUMBER, index)
                yield from self._message(nested, inner, f"{name}.")
        for index, enum in enumerate(message.enum_type):
            inner = (*place, message.ENUM_TYPE_FIELD_NUMBER, index)
            yield f"{name}.{enum.name}", self._enum(enum, inner)

    def _enum(self, enum: pb.EnumDescriptorProto, place: Place) -> Json:
        notes = (
            f"`{each.name}`: {comment}"
            for index, each in enumerate(enum.value)
            if (comment := self._comments[(*place, _MEMBERS, index)])
        )
        schema = _TEXT | {"enum": [each.name for each in enum.value]}
        return _described(schema, self._comments[place], *notes)


def _field(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> Json:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return {"type": "object", "additionalProperties": _field(entry.field[1], entry)}
    one = _schema_of(field.type_name) if field.type_name else _SCALARS[field.type]
    return {"type": "array", "items": one} if field.label == field.LABEL_REPEATED else one


def _alternatives(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> str:
    if field.proto3_optional or not field.HasField("oneof_index"):
        return ""
    return f"At most one field of the group `{message.oneof_decl[field.oneof_index].name}` is set."


def _path_item(service: str, method: pb.MethodDescriptorProto, comment: str) -> Json:
    kind = "application/connect+json" if method.server_streaming else "application/json"
    request = {kind: {"schema": _schema_of(method.input_type)}}
    answer = {
        "description": _STREAMED if method.server_streaming else "The answer.",
        "content": {kind: {"schema": _schema_of(method.output_type)}},
    }
    common = _described({"tags": [service], "summary": method.name}, comment)
    timeout, refusal = _ref("parameters", "Timeout"), {"default": _ref("responses", "Error")}
    item = {
        "post": common
        | {
            "operationId": method.name,
            "parameters": [timeout],
            "requestBody": {"required": True, "content": request},
            "responses": {"200": answer} | refusal,
        }
    }
    if is_read(method):
        message = {"name": "message", "in": "query", "content": request}
        headers = {name: _ref("headers", name) for name in _COMPONENTS["headers"]}
        answers = {"200": answer | {"headers": headers}, "304": _ref("responses", "NotModified")}
        item["get"] = common | {
            "operationId": f"{method.name}ByGet",
            "parameters": [message, _ref("parameters", "IfNoneMatch"), timeout],
            "responses": answers | refusal,
        }
    return item


_DETAIL = {
    "type": _described(_TEXT, "`google.rpc.ErrorInfo` or `treering.v1.Refusal`."),
    "value": _described(_TEXT, "The binary message, in base64 without padding."),
    "debug": _described({"type": "object"}, "The same as JSON."),
}
_ERROR = {
    "code": _described(_TEXT, "The gRPC code in lower case, such as `invalid_argument`."),
    "message": _TEXT,
    "details": {"type": "array", "items": {"type": "object", "properties": _DETAIL}},
}
_COMPONENTS: dict[str, Json] = {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "parameters": {
        "Timeout": {"name": "Connect-Timeout-Ms", "in": "header", "schema": {"type": "integer"}},
        "IfNoneMatch": {"name": "If-None-Match", "in": "header", "schema": _TEXT},
    },
    "headers": {
        "ETag": _described({"schema": _TEXT}, "Stays the same while only the position moves."),
        "Surrogate-Key": _described({"schema": _TEXT}, "The cache tags, separated by spaces."),
        "Cache-Control": _described({"schema": _TEXT}, "`public` only without a token."),
    },
    "responses": {
        "NotModified": {"description": "The answer still has the ETag that was sent."},
        "Error": {
            "description": "The call was refused, or has failed.",
            "content": {"application/json": {"schema": {"type": "object", "properties": _ERROR}}},
        },
    },
}


def describe(descriptors: pb.FileDescriptorSet) -> Json:
    files = [_ProtoFile(each) for each in sorted(descriptors.file, key=lambda each: each.name)]
    schemas = dict(each for file in files for each in file.schemas())
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Treering",
            "version": "v1",
            "description": "The Connect protocol. Answers omit fields that have their default.",
        },
        "security": [{"token": []}, {}],
        "tags": [each for file in files for each in file.tags()],
        "paths": dict(each for file in files for each in file.paths()),
        "components": _COMPONENTS | {"schemas": schemas},
    }


if __name__ == "__main__":
    given = pb.FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes())
    print(json.dumps(describe(given), indent=1))
