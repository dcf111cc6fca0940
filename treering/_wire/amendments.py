"""A migration's amendments, whose commands are messages on the wire and JSON in the log."""

from __future__ import annotations

from msgspec.structs import replace

from treering._wire.convert import command_from_message, command_to_message, to_message, to_plain
from treering.model.migrations import Amendment, StoredCommand
from treering.model.values import parse, storable
from treering.v1 import migration_service_pb2 as pb


def amendment_to_message(amendment: Amendment) -> pb.Amendment:
    message = to_message(replace(amendment, commands=()), pb.Amendment())
    for each in amendment.commands:
        command_to_message(each.parsed(), message.commands.add())
    return message


def amendment_from_message(message: pb.Amendment) -> Amendment:
    commands = tuple(StoredCommand.of(command_from_message(each)) for each in message.commands)
    rest = parse(storable(to_plain(message) | {"commands": []}), Amendment)
    return replace(rest, commands=commands)
