"""Between scheduled requests and their messages, in which each command names its own kind."""

from __future__ import annotations

from msgspec.structs import replace

from treering._wire.convert import command_from_message, command_to_message, to_message, to_plain
from treering.model.schedule import ScheduledRequest
from treering.model.values import parse
from treering.v1 import schedule_service_pb2 as pb


def write_scheduled(request: ScheduledRequest, message: pb.ScheduledRequest) -> None:
    to_message(replace(request, commands=()), message)
    for command in request.commands:
        command_to_message(command, message.commands.add())


def read_scheduled(message: pb.ScheduledRequest) -> ScheduledRequest:
    request = parse(to_plain(message) | {"commands": []}, ScheduledRequest)
    return replace(request, commands=tuple(map(command_from_message, message.commands)))
