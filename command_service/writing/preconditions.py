"""Keeps concurrent editors from overwriting each other."""

from command_service.writing.transaction import Transaction
from treering.errors import InvalidArgumentException, NodeWasChanged
from treering.graph.source import require_workspace
from treering.model.commands import UnchangedSince

# Under this aggregate id, the log lists the events that change every node.
_DIMENSION_EVENTS = ""


def require_unchanged(transaction: Transaction, precondition: UnchangedSince) -> None:
    """A node is unchanged if the workspace shows the same last event for it now as then.

    Comparing with the workspace as it was also catches what a rebase brought or a discard took.
    """
    ids, position = precondition.node_aggregate_ids, precondition.position
    if not 0 <= position <= transaction.position:
        raise InvalidArgumentException(
            f"A precondition names position {position}, which the log lacks."
        )
    graph, log = transaction.graph, transaction.log()
    workspace = require_workspace(graph, precondition.workspace_name)
    earlier = graph.as_of(position).workspace(workspace.name)
    asked = [*ids, _DIMENSION_EVENTS]
    now = log.last_node_events(workspace, transaction.position, asked)
    then = log.last_node_events(earlier, position, asked) if earlier else {}
    existing = graph.view(workspace).aggregates(ids)
    for id_ in ids:
        if id_ not in existing or any(
            now[key] != then.get(key) for key in (id_, _DIMENSION_EVENTS)
        ):
            fate = "has changed" if id_ in existing else "is gone"
            raise NodeWasChanged(
                f"The node {id_!r} {fate} since position {position}. Read it again, and retry.",
                node_aggregate_id=id_,
            )
