"""The keys of treering.yaml."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, field

from treering._server.config.reading import DEFAULT_TIMEOUT, Duration, Settings, Timeout
from treering.model.watch import Watch

CONTENT_GRAPH = "contentGraph"

ProjectionName = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z][A-Za-z0-9]{0,23}\Z",
        description="up to 24 letters and digits, a letter first",
    ),
]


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
    history_window: Duration = "30d"
    read_cache_mib: Annotated[int, Meta(ge=0)] = 64
    remote_command_hooks: dict[str, Any] = field(default_factory=dict)
    flows: list[str] | str = field(default_factory=list)
    command_hooks: dict[str, Any] = field(default_factory=dict)
    projections: dict[str, Any] = field(default_factory=dict)
    subscribers: dict[str, Any] = field(default_factory=dict)
    purgers: dict[str, Any] = field(default_factory=dict)
    allowed_in_copies: list[str] = field(default_factory=list)


class CodeSettings(Settings, frozen=True, kw_only=True):
    """Names Python code as `module:name`. A test may give the class or function itself."""

    class_name: Any = field(default=None, name="class")
    factory: Any = None
    timeout: Timeout = DEFAULT_TIMEOUT
    options: dict[str, Any] = field(default_factory=dict)


class CommandHookSettings(CodeSettings, frozen=True, kw_only=True):
    position: str | float | None = None
    commands: list[str] | str = field(default_factory=list)
    follow_up_author: str | None = None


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
