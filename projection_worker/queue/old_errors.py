"""Content events that became errors before errors held their keys.

A later event may have overtaken such an error, and been tidied away since. Or the node has changed
in a way that the subscriber does not watch, and the error is still owed. Nothing tells these apart,
so a retry sends the node's newer state in the old one's stead, which is right in both cases.
"""

from __future__ import annotations

from collections.abc import Collection

import msgspec

from projection_worker.content_graph.node_changes import Nothing
from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.queue.takedowns import is_takedown
from treering._server.graph.queries.differences import changes_at
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, integer_array
from treering.model.changes import NodeChange, compare
from treering.model.nodes import Node
from treering.model.queue import decode_change, with_cause_of

_SQL = Statements(__package__, "old_errors.sql")


def bring_up_to_date(connection: Connection, repository: str, numbers: Collection[int]) -> None:
    """While their lines are `settling`, just before they are retried."""
    errors = connection.execute(_SQL("doubtful"), {"numbers": integer_array(numbers)}).fetchall()
    for number, data in errors:
        old = decode_change(data)
        # The graph first: a change that it has by now is then in the queue too.
        state = _present_state(connection, repository, old)
        if following := connection.execute(_SQL("following"), {"number": number}).fetchone():
            state = decode_change(following[0]).before
        new = _ending_in(state, old)
        values = {
            "number": number,
            "data": msgspec.json.encode(new).decode() if new and new is not old else data,
            "is_takedown": is_takedown(new or old),
            "is_outdated": new is None,
        }
        connection.execute(_SQL("settle_doubt"), values)


def _present_state(connection: Connection, repository: str, change: NodeChange) -> Node | None:
    positions, node = ReadablePositions(connection, repository), change.node
    if (position := positions.latest()) < change.position:
        return change.after
    graph = StoredGraph(connection, positions.schema, position)
    if (workspace := graph.workspace(node.workspace_name)) is None:
        return None
    found = changes_at(workspace.name, Nothing(), graph.view(workspace), [(node.id, node.point)])
    return next((each.after for each in found), None)


def _ending_in(state: Node | None, change: NodeChange) -> NodeChange | None:
    """None if it would no longer be the same event."""
    if compare(change.after, state) is None:
        return change
    if state and change.after and (newer := compare(change.before, state)):
        return with_cause_of(change, newer)
    return None
