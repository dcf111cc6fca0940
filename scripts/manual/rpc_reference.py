"""Appends the services, messages and enums of protos/, with their comments, to the RPCs' page."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb
from mkdocs.structure.pages import Page

_PROTOS = Path(__file__).parents[2] / "protos"
_PACKAGE = ".treering.v1."
# Where a declaration is in its file: field numbers of descriptor.proto, and indexes, in turn.
Place = tuple[int, ...]
# A service's methods, a message's fields and an enum's values all have this number.
_MEMBERS = pb.DescriptorProto.FIELD_FIELD_NUMBER


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri != "rpc-reference.md":
        return markdown
    files = [_ProtoFile(each) for each in _compiled().file]
    services = (line for file in files for line in file.services())
    types = (line for file in files for line in file.types())
    return "\n".join([markdown, "## Services", *services, "\n## Messages and enums", *types])


def _compiled() -> pb.FileDescriptorSet:
    """The generated code has no comments, so the protos are compiled anew."""
    with tempfile.NamedTemporaryFile() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{_PROTOS}"]
        options = ["--include_source_info", f"--descriptor_set_out={out.name}"]
        subprocess.run([*protoc, *options, *sorted(_PROTOS.rglob("*.proto"))], check=True)
        return pb.FileDescriptorSet.FromString(out.read())


class _ProtoFile:
    def __init__(self, file: pb.FileDescriptorProto) -> None:
        self._file = file
        self._comments = {
            tuple(each.path): " ".join(f"{each.leading_comments} {each.trailing_comments}".split())
            for each in file.source_code_info.location
        }

    def services(self) -> Iterator[str]:
        for index, service in enumerate(self._file.service):
            rows = [
                (
                    f"`{each.name}`",
                    "stream of " * each.client_streaming + _link(each.input_type),
                    "stream of " * each.server_streaming + _link(each.output_type),
                )
                for each in service.method
            ]
            place = (self._file.SERVICE_FIELD_NUMBER, index)
            yield from self._section(service.name, place, ("RPC", "Request", "Response"), rows)

    def types(self) -> Iterator[str]:
        for index, message in enumerate(self._file.message_type):
            yield from self._message(message, (self._file.MESSAGE_TYPE_FIELD_NUMBER, index))
        for index, enum in enumerate(self._file.enum_type):
            yield from self._enum(enum, (self._file.ENUM_TYPE_FIELD_NUMBER, index))

    def _message(self, message: pb.DescriptorProto, place: Place, outer: str = "") -> Iterator[str]:
        name = outer + message.name
        rows = [(f"`{each.name}`", _type_of(each, message)) for each in message.field]
        yield from self._section(name, place, ("Field", "Type"), rows)
        for index, nested in enumerate(message.nested_type):
            if not nested.options.map_entry:
                inner = (*place, message.NESTED_TYPE_FIELD_NUMBER, index)
                yield from self._message(nested, inner, f"{name}.")
        for index, enum in enumerate(message.enum_type):
            yield from self._enum(enum, (*place, message.ENUM_TYPE_FIELD_NUMBER, index), f"{name}.")

    def _enum(self, enum: pb.EnumDescriptorProto, place: Place, outer: str = "") -> Iterator[str]:
        rows = [(f"`{each.name}`", str(each.number)) for each in enum.value]
        return self._section(outer + enum.name, place, ("Value", "Number"), rows)

    def _section(
        self, name: str, place: Place, columns: tuple[str, ...], rows: Sequence[tuple[str, ...]]
    ) -> Iterator[str]:
        yield f"\n### {name}\n\n{self._comments[place]}\n"
        if rows:
            yield _row(*columns, "Notes")
            yield _row(*["---"] * (len(columns) + 1))
        for index, row in enumerate(rows):
            yield _row(*row, self._comments[(*place, _MEMBERS, index)])


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _type_of(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return "map of " + " to ".join(_type_of(each, entry) for each in entry.field)
    scalar = field.Type.Name(field.type).removeprefix("TYPE_").lower()
    name = _link(field.type_name) if field.type_name else scalar
    if field.label == field.LABEL_REPEATED:
        return f"repeated {name}"
    if field.proto3_optional:
        return f"optional {name}"
    if field.HasField("oneof_index"):
        return f"{name}, one of `{message.oneof_decl[field.oneof_index].name}`"
    return name


def _link(type_name: str) -> str:
    if not type_name.startswith(_PACKAGE):
        return type_name.removeprefix(".")
    name = type_name.removeprefix(_PACKAGE)
    return f"[{name}](#{name.replace('.', '').lower()})"
