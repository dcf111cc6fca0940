"""Loads an export into an empty root workspace, as one request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, datetime
from typing import IO, Annotated, Any

import msgspec
from msgspec.structs import replace

from command_service.exchange.folder import read_files, require_distinct
from command_service.exchange.neos_values import remove_classes
from command_service.exchange.older_forms import in_current_form
from command_service.exchange.registry import Registry, register
from command_service.log.transaction import Transaction
from command_service.rules.limits import check_limits
from treering import errors
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.graph.records import NO_PARENT, WorkspaceRecord
from treering._server.graph.source import View, require_workspace
from treering._server.graph.traversal import chunks
from treering._wire.export_format import EVENTS_FILE, NOTE, Note
from treering._wire.json_lines import numbered_lines, parse_line
from treering.model import events as e
from treering.model.values import parse, storable, suggestion

_Map = dict[str, Any] | Annotated[list[Any], msgspec.Meta(max_length=0)] | None


class _Line(msgspec.Struct, frozen=True):
    type: str
    payload: dict[str, Any]
    identifier: Annotated[str, msgspec.Meta(max_length=128)] | None = None
    metadata: _Map = None


@dataclass(frozen=True)
class _Imported:
    line_number: int
    id: str
    event: e.ContentEvent
    metadata: dict[str, Any]
    initiated_at: datetime | None
    note: Note


class Import:
    def __init__(
        self, file: IO[bytes], others: Mapping[str, bytes], workspace_name: str, keeps_ids: bool
    ) -> None:
        """`file` is events.jsonl, and `others` are the files of its folder, by their paths."""
        self.total = self.done = 0
        self._registry = Registry()
        self._file = file
        self._others = others
        self._line = f"{EVENTS_FILE}, line" if others else "line"
        self._workspace_name = workspace_name
        self._keeps_ids = keeps_ids

    def check_files(self) -> None:
        """Before the lock is taken, so that a damaged file holds nobody up."""
        announced = 0
        for each in self._read():
            announced = max(announced, self.total + each.note.events)
            self.total += 1
            self._registry.add(each.note)
        if not self.total:
            raise errors.InvalidArgumentException("The file holds no events.")
        if self.total < announced:
            raise errors.InvalidArgumentException(
                f"The export was cut short: it has {self.total:,} of its {announced:,} events. "
                "Copy or export it again. If you took lines out on purpose, correct "
                f"`metadata.{NOTE}.events` in the first."
            )
        read_files(self._others, into=self._registry)

    def run(self, transaction: Transaction) -> None:
        graph = transaction.graph
        workspace = require_workspace(graph, self._workspace_name)
        view = graph.view(workspace)
        _require_empty_root(workspace, view)
        self.done = 0
        if sites := self._registry.sites:
            sites_event = e.SitesWereImported(workspace_name=workspace.name, sites=sites)
            transaction.append(sites_event, e.Metadata(), None)
        for record in self._registry.migrations:
            recorded = e.MigrationWasRecorded(
                workspace_name=workspace.name, stream=workspace.stream, record=record
            )
            transaction.append(recorded, e.Metadata(), None)
        register(transaction, self._registry.asset_events(workspace.name), e.Metadata())
        for chunk in chunks(self._read(), 256, 256):
            prefetch(graph, named_aggregates(each.event for each in chunk))
            for each in chunk:
                try:
                    event = _fitted(each.event, workspace, view)
                    check_limits(view, event)
                    id_ = each.id if self._keeps_ids else ""
                    transaction.append(event, each.metadata, each.initiated_at, id_)
                except errors.TreeringError as error:
                    raise error.at(f"{self._line} {each.line_number}") from None
            self.done += len(chunk)

    def _read(self) -> Iterator[_Imported]:
        try:
            self._file.seek(0)
            for number, text in numbered_lines(self._file):
                try:
                    yield self._parse(number, parse(storable(parse_line(text)), _Line))
                except errors.TreeringError as error:
                    raise error.at(f"{self._line} {number}") from None
        except ValueError:
            if not self._file.closed:
                raise
            raise errors.ServiceUnavailable("The caller left before the import was done.") from None

    def _parse(self, number: int, line: _Line) -> _Imported:
        type_name, payload = in_current_form(line.type, line.payload)
        kind = e.EVENTS.get(type_name)
        if kind is None or not issubclass(kind, e.ContentEvent):
            known = [name for name, each in e.EVENTS.items() if issubclass(each, e.ContentEvent)]
            hint = "" if kind else suggestion(type_name, known)
            raise errors.InvalidArgumentException(
                f"{type_name!r} is no node event, and cannot be imported.{hint}"
            )
        metadata = line.metadata if isinstance(line.metadata, dict) else {}
        note = parse(metadata.pop(NOTE, {}), Note)
        require_distinct(note.sites)
        if note.classless:
            remove_classes(set(note.classless), payload, metadata.get("commandPayload"))
        event = parse(
            payload | {"workspaceName": self._workspace_name, "contentStreamId": ""}, kind
        )
        known_metadata = parse(
            {k: v for k, v in metadata.items() if k != "commandPayload"}, e.Metadata
        )
        initiated_at = known_metadata.initiating_timestamp
        # In the first and last year, another offset could leave the calendar.
        if initiated_at and not MINYEAR < initiated_at.year < MAXYEAR:
            raise errors.InvalidArgumentException("`initiatingTimestamp` is out of range.")
        if initiated_at and note.microsecond:
            initiated_at = initiated_at.replace(microsecond=note.microsecond)
            metadata["initiatingTimestamp"] = initiated_at
        return _Imported(number, line.identifier or "", event, metadata, initiated_at, note)


def _require_empty_root(workspace: WorkspaceRecord, view: View) -> None:
    if workspace.base_name is not None:
        raise errors.InvalidArgumentException(f"{workspace.name!r} is not a root workspace.")
    if view.aggregates(view.child_ids(NO_PARENT)):
        raise errors.WorkspaceIsNotEmptyException(
            f"The workspace {workspace.name!r} has content already; an import needs an empty one."
        )


def _fitted(event: e.ContentEvent, workspace: WorkspaceRecord, view: View) -> e.ContentEvent:
    event = replace(event, content_stream_id=workspace.content_stream_id)
    if isinstance(event, e.NodePropertiesWereSet) and not event.affected_dimension_space_points:
        aggregate = view.aggregate(event.node_aggregate_id)
        coverage = aggregate.coverage(event.origin_dimension_space_point) if aggregate else ()
        return replace(event, affected_dimension_space_points=tuple(coverage))
    return event
