"""Appends the tags that dates ask for, in the request that has brought the dates.

So no position can be read at which an embargoed node is visible. Drafts get no such tags: an
editor previews the page there, and a tag that was published along would count as the editor's own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

from msgspec.structs import replace

from command_service.log.transaction import Transaction
from command_service.timed_visibility.dates import Moment, Past, Verdict, verdict_on
from treering._server.graph.records import Aggregate, WorkspaceRecord
from treering._server.graph.traversal import chunks
from treering._server.postgres.statements import Statements, as_json
from treering.model import events as e
from treering.model.identifiers import DISABLED
from treering.model.points import Point
from treering.model.timeable import TIMEABLE

# Of a change that no request has caused.
AUTHOR = "timedVisibility"

_SQL = Statements(__package__, "tagging.sql")
_IN_BOTH_NAMES = 'ableAfterDateTime"'
_MAY_EXPOSE = {
    name
    for name, kind in e.EVENTS.items()
    if issubclass(
        kind, e.NodeVariantWasCreated | e.NodeAggregateTypeWasChanged | e.SubtreeWasUntagged
    )
}


class _Mismatch(NamedTuple):
    verdict: Verdict
    origin: Point
    point: Point


def apply_written_dates(transaction: Transaction, since: int) -> None:
    """For the events after that position. Those that have no bearing are not even decoded."""
    if TIMEABLE not in transaction.model.node_types:
        return
    touched: dict[str, dict[str, None]] = defaultdict(dict)
    hidden: dict[str, dict[str, None]] = defaultdict(dict)
    position = since
    while position < transaction.position:
        page = transaction.page_after(position)
        position += len(page)
        suspects = ((x, text) for x, text in page if x in _MAY_EXPOSE or _IN_BOTH_NAMES in text)
        for event in starmap(e.decode_event, suspects):
            if isinstance(event, e.NodeEvent):
                touched[event.workspace_name][event.node_aggregate_id] = None
        for name, text in page:
            if name == e.SubtreeWasTagged.__name__ and f'"{DISABLED}"' in text:
                tagged = e.decode_event(name, text)
                assert isinstance(tagged, e.SubtreeWasTagged)
                hidden[tagged.workspace_name][tagged.node_aggregate_id] = None
    for workspace_name, ids in touched.items():
        apply_dates(transaction, workspace_name, ids, since)
    for workspace_name, ids in hidden.items():
        others = (each for each in ids if each not in touched[workspace_name])
        apply_dates(transaction, workspace_name, others, since, only_outdated=True)


def apply_dates(
    transaction: Transaction,
    workspace_name: str,
    ids: Iterable[str],
    since: int,
    only_outdated: bool = False,
) -> None:
    """A tag is recorded for whoever has touched its node after `since`, if anybody has."""
    workspace = transaction.graph.workspace(workspace_name)
    if workspace is None or workspace.base_name:
        return
    for chunk in chunks(ids, 256, 256):
        aggregates = transaction.graph.view(workspace).aggregates(chunk).values()
        mismatches = {x.id: found for x in aggregates if (found := _mismatches(transaction, x))}
        for id_, past, cause in _histories(transaction, workspace, mismatches, since):
            due = [each for each in mismatches[id_] if not past.overrules(*each)]
            if only_outdated:
                due = [each for each in due if past.is_outdated(each.verdict, each.point)]
            for hides, kind in ((True, e.SubtreeWasTagged), (False, e.SubtreeWasUntagged)):
                if points := tuple(each.point for each in due if each.verdict.hides is hides):
                    event = kind(
                        workspace_name=workspace.name,
                        content_stream_id=workspace.content_stream_id,
                        node_aggregate_id=id_,
                        affected_dimension_space_points=points,
                        tag=DISABLED,
                    )
                    transaction.append(event, cause, cause.initiating_timestamp)


def _mismatches(transaction: Transaction, aggregate: Aggregate) -> list[_Mismatch]:
    """Each node has a say only at the points that show it."""
    if not transaction.model.node_types.is_of_type(aggregate.node_type_name, TIMEABLE):
        return []
    return [
        _Mismatch(verdict, origin, point)
        for origin in aggregate.origins
        if (verdict := verdict_on(aggregate.nodes[origin], transaction.now))
        for point in aggregate.coverage(origin)
        if verdict.hides != (DISABLED in aggregate.placements[point].tags)
    ]


def _histories(
    transaction: Transaction, workspace: WorkspaceRecord, ids: Collection[str], since: int
) -> Iterator[tuple[str, Past, e.Metadata]]:
    if not ids:
        return
    timer = e.Metadata(
        initiating_user_id=AUTHOR, initiating_timestamp=transaction.now, follows_date=True
    )
    pasts, causes = {id_: Past() for id_ in ids}, dict.fromkeys(ids, timer)
    transaction.write_pending()
    for (
        id_,
        position,
        type_name,
        payload,
        metadata_json,
        recorded_at,
    ) in transaction.connection.execute(
        _SQL("events_that_bear_on_dates", transaction.graph.schema),
        {"ids": as_json(["", *ids]), "stream": workspace.stream},
    ):
        if (metadata := e.decode_metadata(metadata_json)).follows_date:
            continue
        # An import may not say when somebody acted. Then the date has the last word, as in Neos.
        acted_at = min(metadata.initiating_timestamp or Moment().time, recorded_at)
        event = e.decode_event(type_name, payload)
        for past in [pasts[id_]] if id_ else pasts.values():
            past.note(event, Moment(acted_at, position), metadata.as_of)
        if id_ and position > since:
            causes[id_] = replace(
                timer,
                initiating_user_id=metadata.initiating_user_id,
                published_from=metadata.published_from,
            )
    yield from ((id_, pasts[id_], causes[id_]) for id_ in ids)
