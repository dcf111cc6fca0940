"""A reference that the editor has taken back stands in the way of nothing."""

from __future__ import annotations

from msgspec.structs import replace

from command_service.log.transaction import Rules
from command_service.rules.situation import Decision, Situation
from treering._server.graph.source import View
from treering.errors import TreeringError
from treering.model import commands as c
from treering.model.points import Point


def passing_over_withdrawn(draft: View, rules: Rules) -> Rules:
    """A command that fails is tried again, with only the targets that the draft still shows."""

    def decide(situation: Situation, command: c.NodeCommand) -> Decision:
        try:
            return rules(situation, command)
        except TreeringError:
            if (shorter := _without_withdrawn(draft, command)) == command:
                raise
        return rules(situation, shorter)

    return decide


def _without_withdrawn(draft: View, command: c.NodeCommand) -> c.NodeCommand:
    if isinstance(command, c.CreateNodeAggregateWithNode):
        id_, origin = command.node_aggregate_id, command.origin_dimension_space_point
        return replace(command, references=_still_shown(draft, id_, origin, command.references))
    if isinstance(command, c.SetNodeReferences):
        id_, origin = command.source_node_aggregate_id, command.source_origin_dimension_space_point
        lists = _still_shown(draft, id_, origin, command.all_references)
        if lists != command.all_references:
            return replace(command, reference_name=None, references=(), references_by_name=lists)
    return command


def _still_shown(
    draft: View, id_: str, origin: Point, lists: tuple[c.NamedReferences, ...]
) -> tuple[c.NamedReferences, ...]:
    aggregate = draft.aggregate(id_) if lists else None
    nodes = aggregate.nodes if aggregate else {}
    # If the base has moved the point, the draft still has the node at the old one.
    candidates = [nodes[origin]] if origin in nodes else nodes.values()
    shown = {(link.name, link.target) for node in candidates for link in node.links}
    return tuple(
        replace(
            each,
            references=tuple(
                x for x in each.references if (each.reference_name, x.target) in shown
            ),
        )
        for each in lists
    )
