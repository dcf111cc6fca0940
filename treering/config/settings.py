"""The keys of treering.yaml."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, field

from treering.errors import ConfigurationError
from treering.hooks.catch_up import Watch
from treering.model.record import Record
from treering.model.values import suggestion

T = TypeVar("T")

CONTENT_GRAPH = "contentGraph"

ProjectionName = Annotated[str, Meta(pattern=r"\A[A-Za-z][A-Za-z0-9]{0,23}\Z")]


class Settings(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class FileSettings(Settings, frozen=True, kw_only=True):
    python_path: list[str] = field(default_factory=lambda: ["."])
    services: dict[str, Any] = field(default_factory=dict)
    presets: dict[str, Any] = field(default_factory=dict)
    repositories: dict[str, Any]


class RepositorySettings(Settings, frozen=True, kw_only=True):
    preset: str | None = None
    node_types: list[str] | str = field(default_factory=list)
    dimensions: dict[str, Any] | str = field(default_factory=dict)
    property_types: dict[str, Any] = field(default_factory=dict)
    document_type: str = "Neos.Neos:Document"
    history_window: str = "30d"
    read_cache_mib: Annotated[int, Meta(ge=0)] = 64
    remote_command_hooks: dict[str, Any] = field(default_factory=dict)
    flows: list[str] | str = field(default_factory=list)
    command_hooks: dict[str, Any] = field(default_factory=dict)
    projections: dict[str, Any] = field(default_factory=dict)
    subscribers: dict[str, Any] = field(default_factory=dict)
    purgers: dict[str, Any] = field(default_factory=dict)


class CodeSettings(Settings, frozen=True, kw_only=True):
    """Names Python code as `module:name`. A test may give the class or function itself."""

    class_name: Any = field(default=None, name="class")
    factory: Any = None
    options: dict[str, Any] = field(default_factory=dict)


class CommandHookSettings(CodeSettings, frozen=True, kw_only=True):
    position: str | float | None = None


class OnError(StrEnum):
    CONTINUE = "continue"
    HALT = "halt"


class CatchUpHookSettings(CodeSettings, frozen=True, kw_only=True):
    position: str | float | None = None
    on_error: OnError = OnError.CONTINUE
    on_replay: bool = False
    watch: Watch | None = None


class ProjectionSettings(CodeSettings, frozen=True, kw_only=True):
    batch_size: Annotated[int, Meta(ge=1)] = 2_000
    catch_up_hooks: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    """A key in a file, for messages."""

    file: Path
    keys: tuple[str, ...] = ()

    def __truediv__(self, key: str) -> Place:
        return Place(self.file, (*self.keys, key))

    def __str__(self) -> str:
        return f"{self.file}: {'.'.join(self.keys)}" if self.keys else str(self.file)

    def error(self, message: str) -> ConfigurationError:
        return ConfigurationError(f"{self}: {message}")

    def read(self, value: Any, expected: type[T]) -> T:
        """A key without a value counts as absent."""
        if isinstance(expected, type) and issubclass(expected, Settings):
            value = {} if value is None else value
            if not isinstance(value, dict):
                raise self.error(f"Expected a map, but found {value!r:.80}.")
            known = expected.__struct_encode_fields__
            for key in value:
                if key not in known:
                    hint = suggestion(key, known) or f" The keys are: {', '.join(known)}."
                    raise (self / key).error(f"This key is unknown.{hint}")
            value = {key: item for key, item in value.items() if item is not None}
        try:
            return msgspec.convert(value, expected)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            raise (self / path.rstrip("`") if path else self).error(f"{problem}.") from None

    def duration(self, text: str) -> timedelta:
        units = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
        if not (match := re.fullmatch(r"([0-9]{1,5}) ?(ms|s|m|h|d)", text)):
            raise self.error(f"{text!r} is no duration, such as 500ms, 30s, 15m, 12h or 30d.")
        return timedelta(**{units[match[2]]: int(match[1])})
