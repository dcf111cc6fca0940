"""Keeps concurrent editors from overwriting each other."""

from collections.abc import Collection

from command_service.log.transaction import Transaction
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import ancestor_ids
from treering.errors import InvalidArgumentException, NodeWasChanged
from treering.model.commands import UnchangedSince
from treering.model.events import NodeAggregateWasRemoved

# Under this aggregate id, the log lists the events that change every node.
_DIMENSION_EVENTS = ""


def require_unchanged(transaction: Transaction, precondition: UnchangedSince) -> None:
    """A node is unchanged if the workspace shows the same last event for it now as then.

    Comparing with the workspace as it was also catches what a rebase brought or a discard took.
    """
    ids, position = precondition.node_aggregate_ids, precondition.position
    graph, log = transaction.graph, transaction.log()
    if precondition.stamp and precondition.stamp != log.stamp_at(position):
        raise NodeWasChanged(
            f"The log has lost position {position}, in a failover or a restore. Read again, and "
            "retry."
        )
    if not 0 <= position <= transaction.position:
        raise InvalidArgumentException(
            f"A precondition names position {position}, which the log lacks."
        )
    workspace = require_workspace(graph, precondition.workspace_name)
    earlier = graph.as_of(position).workspace(workspace.name)

    def differing(asked: Collection[str], of_type: str = "") -> set[str]:
        now = log.last_node_events(workspace, transaction.position, asked, of_type)
        then = log.last_node_events(earlier, position, asked, of_type) if earlier else {}
        return {id_ for id_ in asked if now[id_] != then.get(id_)}

    view, changed = graph.view(workspace), differing([*ids, _DIMENSION_EVENTS])
    changed |= log.erased_after(position)
    existing = view.aggregates(ids)
    # An ancestor that was removed at some points may have taken a variant along.
    thinned = differing(ancestor_ids(view, ids), NodeAggregateWasRemoved.__name__)
    for id_ in ids:
        has_changed = changed & {id_, _DIMENSION_EVENTS} or (
            thinned and thinned & ancestor_ids(view, [id_])
        )
        if has_changed or id_ not in existing:
            fate = "has changed" if id_ in existing else "is gone"
            raise NodeWasChanged(
                f"The node {id_!r} {fate} since position {position}. Read it again, and retry.",
                node_aggregate_id=id_,
            )
