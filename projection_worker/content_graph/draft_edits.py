"""Who made each event of a draft, and when."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from treering._server.graph.queries.unpublished import Edits
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering._server.postgres.writes import Table
from treering.model.erasure import ERASED, ErasedAuthor
from treering.model.events import ContentEvent, Envelope
from treering.model.pages import Edit, Gist, gist_of
from treering.model.points import decode_point
from treering.model.renewals import Renewal

DRAFT_EDITS = Table(
    "draft_edits",
    stream="bigint",
    aggregate="text",
    position="bigint",
    author="text",
    initiated_at="timestamptz",
    gist="json",
)

_SQL = Statements(__package__, "draft_edits.sql")
# In place of a gist: the aggregate's earlier edits have left the draft.
_RESET = "null"
_decode_gist = msgspec.json.Decoder(Gist, dec_hook=decode_point).decode


def row_for(stream: int, event: ContentEvent, envelope: Envelope) -> tuple[Any, ...]:
    id_, gist = getattr(event, "node_aggregate_id", ""), as_json(gist_of(event))
    return stream, id_, envelope.position, envelope.author, envelope.initiated_at, gist


def rows_for_renewal(stream: int, renewal: Renewal, envelope: Envelope) -> list[tuple[Any, ...]]:
    rest = envelope.position, "", envelope.recorded_at, _RESET
    return [(stream, id_, *rest) for id_ in renewal.node_aggregate_ids]


def read_edits(graph: StoredGraph, stream: int, ids: Collection[str]) -> Edits:
    asked = {"stream": stream, "ids": as_json(list(ids)), "position": graph.position}
    found: dict[str, list[Edit]] = defaultdict(list)
    rows = graph.connection.execute(_SQL("of_aggregates", graph.schema), asked)
    for id_, position, author, at, gist in rows:
        if gist == _RESET:
            found.pop(id_, None)
            continue
        kind, points, names = _decode_gist(gist)
        edit = Edit(
            node_aggregate_id=id_, kind=kind, points=points, author=author, at=at, position=position
        )
        found[id_] += [msgspec.structs.replace(edit, name=name) for name in names or ("",)]
    return found


def erase_author(connection: Connection, schema: str, author: ErasedAuthor) -> None:
    for (name,) in connection.execute(_SQL("authors", schema)).fetchall():
        if author.matches(name):
            connection.execute(_SQL("rename_author", schema), [ERASED, name])


def drop_ended(connection: Connection, schema: str, horizon: int) -> Iterator[None]:
    """In small steps, those of the streams that no read can reach any more."""
    for (stream,) in connection.execute(_SQL("ended_streams", schema), [horizon]).fetchall():
        while connection.execute(_SQL("drop_from_stream", schema), [stream]).rowcount:
            yield
