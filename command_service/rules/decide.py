"""Which rule decides which node command."""

from collections.abc import Callable
from typing import Any

from command_service.rules import (
    copying,
    creation,
    dimensions,
    editing,
    moving,
    references,
    repairing,
    retyping,
    reverting,
    subtrees,
    variation,
)
from command_service.rules.situation import Decision, Situation
from treering.model import commands as c

_RULES: dict[type[c.NodeCommand], Callable[[Situation, Any], Decision]] = {
    c.CreateRootNodeAggregateWithNode: creation.create_root,
    c.UpdateRootNodeAggregateDimensions: dimensions.update_root,
    c.CreateNodeAggregateWithNode: creation.create_node,
    c.CreateNodeVariant: variation.create_variant,
    c.SetNodeProperties: editing.set_properties,
    c.SetNodeReferences: references.set_references,
    c.ChangeNodeAggregateName: editing.rename,
    c.TagSubtree: subtrees.tag,
    c.UntagSubtree: subtrees.tag,
    c.DisableNodeAggregate: subtrees.tag,
    c.EnableNodeAggregate: subtrees.tag,
    c.RemoveNodeAggregate: subtrees.remove,
    c.MoveNodeAggregate: moving.move,
    c.ChangeNodeAggregateType: retyping.retype,
    c.CopyNodesRecursively: copying.copy,
    c.MoveDimensionSpacePoint: dimensions.move_point,
    c.AddDimensionShineThrough: dimensions.add_shine_through,
    c.RepairNodeAggregate: repairing.repair,
    reverting.RevertNodeAggregate: reverting.revert,
}


def decide(situation: Situation, command: c.NodeCommand) -> Decision:
    return _RULES[type(command)](situation, command)
