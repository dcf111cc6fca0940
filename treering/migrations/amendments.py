"""What an editor's changes to an aggregate come to, in the new shape.

The steps run on the aggregate with those changes and without them. The target brings the second
result, so the difference between the two is what is left to do.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from treering.errors import NodeWasChanged
from treering.migrations.content import Aggregate, with_edits_noted
from treering.migrations.plan import Plan
from treering.migrations.work import Work
from treering.model import commands as c
from treering.model.migrations import AmendedNode, Amendment, StoredCommand
from treering.model.points import Point


def amendment_in_draft(
    plan: Plan, draft_name: str, now: Aggregate, at_fork: Aggregate | None
) -> Amendment:
    work = plan.work_on(with_edits_noted(now, at_fork))
    base = plan.work_on(at_fork) if at_fork else None
    names = _written(work, base)
    nodes = []
    for node in work.present if names else ():
        # What the draft has added has no values but its own.
        other = base.node_at(node.now.origin) if base else None
        nodes.append(_node(node.now.origin, names, node.values, other.values if other else {}))
    return _amendment(draft_name, work, nodes, _further(work, base))


def amendment_in_source(
    plan: Plan, source_name: str, now: Aggregate, as_planned: Aggregate | None
) -> Amendment:
    """Its values take the place of those in the target. Commands can only be added."""
    work = plan.work_on(with_edits_noted(now, as_planned))
    planned = plan.work_on(as_planned) if as_planned else None
    commands = [each for _, each in work.commands]
    for _, command in planned.commands if planned else ():
        if command not in commands:
            raise NodeWasChanged(
                f"{now.id!r} was edited during the migration, and no longer needs its "
                f"{type(command).__name__}. Discard the migration's draft if that is still there, "
                "and run it again.",
                node_aggregate_id=now.id,
            )
    names = _written(work, planned)
    nodes = [_node(x.now.origin, names, x.values, x.before.properties) for x in work.present]
    return _amendment(source_name, work, nodes if names else [], _further(work, planned))


def _written(*works: Work | None) -> list[str]:
    nodes = (node for each in works if each for node in each.nodes)
    return sorted({name for node in nodes for name in (*node.written, *node.dropped)})


def _node(
    origin: Point, names: list[str], values: dict[str, Any], replaced: dict[str, Any]
) -> AmendedNode:
    return AmendedNode(
        origin=origin,
        values={name: values.get(name) for name in names},
        replaced={name: replaced.get(name) for name in names},
    )


def _further(work: Work, base: Work | None) -> Iterator[c.NodeCommand]:
    brought = [each for _, each in base.commands] if base else []
    created = {
        x.node_aggregate_id: x for x in brought if isinstance(x, c.CreateNodeAggregateWithNode)
    }
    for _, command in work.commands:
        if command in brought and not (base and _is_undone_by_the_editor(command, work, base)):
            continue
        if isinstance(command, c.CreateNodeAggregateWithNode) and (
            twin := created.get(command.node_aggregate_id)
        ):
            yield from _as_edit(command, twin)
        else:
            yield command


def _is_undone_by_the_editor(command: c.NodeCommand, work: Work, base: Work) -> bool:
    """The editor's own command runs after the target's."""
    if isinstance(command, c.ChangeNodeAggregateType):
        return work.before.node_type_name != base.before.node_type_name
    return isinstance(command, c.ChangeNodeAggregateName) and work.before.name != base.before.name


def _as_edit(
    wanted: c.CreateNodeAggregateWithNode, made: c.CreateNodeAggregateWithNode
) -> Iterator[c.NodeCommand]:
    """The target creates that node, from the values that the editor has replaced."""
    id_, origin = wanted.node_aggregate_id, wanted.origin_dimension_space_point
    if origin != made.origin_dimension_space_point:
        yield c.CreateNodeVariant(
            node_aggregate_id=id_,
            source_origin=made.origin_dimension_space_point,
            target_origin=origin,
        )
    values = dict.fromkeys(made.initial_property_values) | wanted.initial_property_values
    if values != made.initial_property_values:
        yield c.SetNodeProperties(
            node_aggregate_id=id_, origin_dimension_space_point=origin, property_values=values
        )


def _amendment(
    workspace_name: str, work: Work, nodes: list[AmendedNode], commands: Iterator[c.NodeCommand]
) -> Amendment:
    return Amendment(
        workspace_name=workspace_name,
        node_aggregate_id=work.before.id,
        node_type_name=work.node_type_name,
        node_name=work.name,
        nodes=tuple(nodes),
        commands=tuple(map(StoredCommand.of, commands)),
    )
