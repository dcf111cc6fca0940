"""The entries of `remoteCommandHooks`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from google.protobuf.struct_pb2 import Struct
from msgspec import field

from treering._server.config.command_hooks import command_names
from treering._server.config.reading import Duration, Place, Settings
from treering._wire.tls import ClientTls
from treering.model.commands import COMMANDS

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:]+\]):[0-9]{1,5}|unix:\S+")
_LONGEST_TIMEOUT_SECONDS = 10


class OnNoAnswer(StrEnum):
    REFUSE = "refuse"
    CONTINUE = "continue"


class TlsSettings(Settings, frozen=True, kw_only=True):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class RemoteHookSettings(Settings, frozen=True, kw_only=True):
    address: str
    tls: bool | TlsSettings = False
    timeout: Duration = "2s"
    on_no_answer: OnNoAnswer = OnNoAnswer.REFUSE
    commands: list[str] | str = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RemoteHook:
    name: str
    address: str
    timeout_seconds: float
    on_no_answer: OnNoAnswer
    # The names of those that it is called for.
    commands: frozenset[str]
    options: Struct
    tls: ClientTls | None = None


def read_remote_hooks(entries: dict[str, Any], place: Place) -> list[RemoteHook]:
    """In the file's order. Null disables an entry."""
    return [_hook(name, each, place / name) for name, each in entries.items() if each is not None]


def _hook(name: str, entry: Any, place: Place) -> RemoteHook:
    settings = place.read(entry, RemoteHookSettings)
    if not _ADDRESS.fullmatch(settings.address):
        raise (place / "address").error(f"{settings.address!r} is neither HOST:PORT nor unix:PATH.")
    seconds = (place / "timeout").duration(settings.timeout).total_seconds()
    if not 0 < seconds <= _LONGEST_TIMEOUT_SECONDS:
        raise (place / "timeout").error(f"It must be from 1ms to {_LONGEST_TIMEOUT_SECONDS}s.")
    commands = command_names(settings.commands, place)
    options = Struct()
    try:
        options.update(settings.options)
    except (TypeError, ValueError, OverflowError):
        raise (place / "options").error("These travel as JSON, so use only its values.") from None
    wanted = frozenset(commands or COMMANDS)
    tls = _tls(settings.tls, place)
    return RemoteHook(name, settings.address, seconds, settings.on_no_answer, wanted, options, tls)


def _tls(settings: bool | TlsSettings, place: Place) -> ClientTls | None:
    if isinstance(settings, bool):
        return ClientTls() if settings else None
    files = (settings.ca_file, settings.cert_file, settings.key_file)
    return ClientTls(*(place.file.parent / each if each else None for each in files))
