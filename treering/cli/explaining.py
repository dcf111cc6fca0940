"""`treering explain`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from textwrap import wrap
from typing import Annotated

import typer

from treering.cli.diffs import differences
from treering.cli.history import summary_of
from treering.cli.options import Json, Repository, connect
from treering.cli.output import as_time, say, say_json
from treering.model import events as e
from treering.model.explanations import (
    DEFAULT_LIMIT,
    Effects,
    Explanation,
    HandledCommand,
    HookEffect,
    LoggedEvent,
    RequestStory,
)
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.queue import Item
from treering.model.values import shortened

_WIDTH = 160
_VALUES_OF_A_CHANGE = 3
_MORE = "… and more"
_MAYBE_MORE = "… more may follow"


def explain(
    position: Annotated[int, typer.Argument(help="Of any event of the request.")],
    json: Json = False,
    limit: Annotated[int, typer.Option(help="The most entries in each list.")] = DEFAULT_LIMIT,
    traces: Annotated[bool, typer.Option("--traces", help="Show where errors arose.")] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show a request's whole story: commands, hooks, events, changes, flushes and messages."""
    with connect(repository) as client:
        explanation = client.explain(position, limit)
    if json:
        return say_json(explanation)
    story, effects = explanation.request, explanation.effects
    say(_headline(story))
    gaps = [*story.gaps, *effects.gaps]
    nothing = "none known" if gaps else "none"
    _say_part("Commands", _commands(story, explanation.events[0].position), nothing)
    _say_part("Events", _events(explanation))
    _say_part("Node changes", _changes(effects), nothing)
    _say_part("Flushed tags", _tags(effects), nothing)
    _say_part("Messages", _messages(effects), nothing)
    _say_part("Errors", _errors(explanation, traces), nothing)
    return _say_part("Not shown", gaps) if gaps else None


def _say_part(heading: str, lines: Iterable[str], nothing: str = "") -> None:
    lines = list(lines)
    say(f"{heading}:" if lines else f"{heading}: {nothing}")
    for line in lines:
        say(f"  {line}")


def _headline(story: RequestStory) -> str:
    first, last = story.first_position, story.last_position
    where = f"position {first}" if first == last else f"positions {first} to {last}"
    name = f" {story.request_id}" if story.request_id else ""
    sender = story.author or "an unknown author"
    return f"Request{name}, {where}, sent by {sender} at {as_time(story.recorded_at)}"


def _commands(story: RequestStory, start: int) -> Iterator[str]:
    if begins_late := start > story.first_position:
        yield f"… from event {start} on"
    for command in story.commands:
        indent = "  " * command.depth
        yield indent + _command(command, story.author)
        yield from (f"{indent}  {line}" for each in command.effects for line in _effect(each))
    if story.has_more_commands:
        yield _MAYBE_MORE
    if begins_late or story.has_more_commands:
        for each in story.hook_counts:
            yield f"In all, {each.hook} changed {each.changed:,} and added {each.added:,}."


def _command(command: HandledCommand, sender: str | None) -> str:
    words = [
        command.added_by and f"{command.added_by} added",
        command.type,
        command.node_aggregate_id,
        f"in {command.workspace_name}",
        command.author != sender and f"as {command.author}",
        f"(event {command.position})" if command.position else "(no event)",
    ]
    return " ".join(each for each in words if each)


def _effect(effect: HookEffect) -> Iterator[str]:
    if effect.error:
        yield f"{effect.hook} was passed over: {effect.error}"
    for each in effect.changes:
        before, after = (
            "(none)" if x is None else x or "(erased)" for x in (each.before, each.after)
        )
        yield f"{effect.hook} changed {each.field}: {before} → {after}"
    if more := effect.change_count - len(effect.changes):
        yield f"{effect.hook} changed {more:,} more"


def _events(explanation: Explanation) -> Iterator[str]:
    story = explanation.request
    yield from (shortened(_event(each, story.author), _WIDTH) for each in explanation.events)
    if len(explanation.events) < story.event_count:
        counts = ", ".join(f"{each.count:,} {each.type}" for each in story.event_counts)
        yield f"… of {story.event_count:,} in all: {counts}"


def _event(logged: LoggedEvent, sender: str | None) -> str:
    event, line = logged.payload, f"{logged.position} {logged.type}"
    by = f" by {logged.author}" if logged.author != sender else ""
    if isinstance(event, e.NodeEvent):
        summary = summary_of(event)
        what = "" if summary == logged.type else f": {summary}"
        return f"{line} {event.node_aggregate_id} in {event.workspace_name}{by}{what}"
    if isinstance(event, e.WorkspaceWasPublished):
        return f"{line} from {event.workspace_name} to {event.target_workspace_name}{by}"
    if isinstance(event, e.ContentEvent | e.WorkspaceEvent):
        return f"{line} in {event.workspace_name}{by}"
    return line + by


def _changes(effects: Effects) -> Iterator[str]:
    for change in effects.changes:
        node, values = change.node, list(differences(change))
        if len(values) > _VALUES_OF_A_CHANGE:
            values[_VALUES_OF_A_CHANGE:] = ["…"]
        line = f"{', '.join(change.kinds)} {node.id} in {node.workspace_name} at {node.point}"
        yield shortened("  ".join([line, *values]), _WIDTH)
    if effects.has_more_changes:
        yield _MAYBE_MORE


def _tags(effects: Effects) -> Iterator[str]:
    yield from wrap(" ".join(effects.tags), _WIDTH, break_long_words=False, break_on_hyphens=False)
    if effects.has_more_tags:
        yield _MORE


def _messages(effects: Effects) -> Iterator[str]:
    yield from map(_message, effects.messages)
    if (total := sum(each.count for each in effects.message_counts)) > len(effects.messages):
        counts = ", ".join(
            f"{x.count:,} {x.status} for {x.subscriber}" for x in effects.message_counts
        )
        scope = f"the first {total:,}" if effects.has_uncounted_messages else f"{total:,} in all"
        yield f"… of {scope}: {counts}"


def _message(item: Item) -> str:
    message = item.message
    line = f"{message.id} {message.module}.{message.event} {message.key or ''}".rstrip()
    line += f" for {message.subscriber}: {item.status}"
    if item.reason:
        line += f", after attempt {message.attempt}: {' '.join(item.reason.split())}"
    return shortened(line, _WIDTH)


def _errors(explanation: Explanation, traces: bool) -> Iterator[str]:
    for failure in (*explanation.request.errors, *explanation.effects.errors):
        yield str(failure)
        yield from (f"  {line}" for line in failure.trace.splitlines() if traces)
    if explanation.effects.has_more_errors:
        yield _MORE
