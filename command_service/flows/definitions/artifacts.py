"""The keys of flows, steps and step definitions."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated, Any, TypeVar

from msgspec import Meta, field

from treering._server.config.reading import DEFAULT_TIMEOUT, Place, Settings, Timeout
from treering.model.identifiers import LIVE, WorkspaceName

E = TypeVar("E", bound=StrEnum)

Label = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z][A-Za-z0-9_.-]{0,99}\Z",
        description="up to 100 letters, digits, _, . and -, a letter first",
    ),
]


class StepType(StrEnum):
    INGESTION = "ingestion"
    MAPPING = "mapping"
    MATCHING = "matching"
    MERGING = "merging"
    MASTERING = "mastering"
    CUSTOM = "custom"


class When(StrEnum):
    BEFORE_MAIN = "beforeMain"
    BEFORE_CONTENT_PERSISTED = "beforeContentPersisted"


def choice(text: Any, choices: type[E], place: Place) -> E:
    """In any case."""
    for each in choices:
        if each.lower() == str(text).lower():
            return each
    raise place.error(f"Expected one of {', '.join(choices)}, but found {text!r}.")


class InterceptorSettings(Settings, frozen=True, kw_only=True):
    path: str
    when: str
    vars: dict[str, Any] = field(default_factory=dict)
    timeout: Timeout = DEFAULT_TIMEOUT


class HookSettings(Settings, frozen=True, kw_only=True):
    module: str
    parameters: dict[str, Any] = field(default_factory=dict)
    user: Annotated[str, Meta(max_length=128)] = ""
    run_before: bool = False
    timeout: Timeout = DEFAULT_TIMEOUT


class _Artifact(Settings, frozen=True, kw_only=True):
    name: Label
    description: str = ""
    batch_size: int | None = None
    # Accepted, but batches run one after another, so that each sees those before it.
    thread_count: int | None = None
    options: dict[str, Any] = field(default_factory=dict)


class FlowSettings(_Artifact, frozen=True, kw_only=True):
    steps: dict[str, Any]
    stop_on_error: bool = False
    workspace: WorkspaceName = LIVE


class DefinitionSettings(_Artifact, frozen=True, kw_only=True):
    type: str
    module_path: str = ""
    custom_hook: Any = None
    # For the module, and for all other code of the step that has no timeout of its own.
    timeout: Timeout = DEFAULT_TIMEOUT


class StepSettings(_Artifact, frozen=True, kw_only=True):
    """A step's other keys are options."""

    step_id: str = ""
    step_definition_name: str = ""
    step_definition_type: str = ""
    module_path: str = ""
    custom_hook: Any = None
    # For the module, and for all other code of the step that has no timeout of its own.
    timeout: Timeout = DEFAULT_TIMEOUT
    interceptors: list[Any] = field(default_factory=list)
