"""Which of a job's files no step takes, though nothing leaves them out."""

from __future__ import annotations

from collections.abc import Sequence

from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import Flow
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import Step
from treering.model.content_model import ContentModel

# Windows hides these by an attribute, which is not sent.
_HIDDEN_NAMES = ("thumbs.db", "desktop.ini")


def note_stray_files(
    flow: Flow, steps: Sequence[Step], model: ContentModel, names: Sequence[str]
) -> None:
    """The first ingestion step reports them. They may hold any record, so none retires."""
    running = [each for each in steps if isinstance(each, IngestionStep)]
    numbers = {each.configured.number for each in running}
    left_out = [
        IngestionStep(each, model)
        for number, each in flow.steps.items()
        if each.type is StepType.INGESTION and number not in numbers
    ]
    strays = [
        name
        for name in names
        if any(each.looks_at(name) for each in running)
        and not any(each.can_read(name, is_alone=len(names) == 1) for each in running + left_out)
        and not _is_hidden(name)
    ]
    if strays:
        running[0].stray_files = strays
        for each in running:
            each.has_unidentified = True


def _is_hidden(name: str) -> bool:
    """The folder that was given may be hidden itself."""
    parts = name.split("/")
    is_marked = any(each.startswith((".", "~$")) for each in parts[1:] or parts)
    return is_marked or parts[-1].lower() in _HIDDEN_NAMES
