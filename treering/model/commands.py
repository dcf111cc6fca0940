"""The commands, as hooks see them and clients send them."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import force_setattr

from treering.errors import InvalidArgumentException, TreeringError
from treering.model.findings import FindingType
from treering.model.identifiers import LIVE, Name, NodeId, NodeName, Tag, WorkspaceName
from treering.model.points import Point
from treering.model.record import Record
from treering.model.values import parse, storable_fields, suggestion


class NodeVariantSelectionStrategy(StrEnum):
    ALL_VARIANTS = "allVariants"
    ALL_SPECIALIZATIONS = "allSpecializations"


class RelationDistributionStrategy(StrEnum):
    SCATTER = "scatter"
    GATHER_SPECIALIZATIONS = "gatherSpecializations"
    GATHER_ALL = "gatherAll"


class TypeChangeStrategy(StrEnum):
    HAPPYPATH = "happypath"
    PROMISED_CASCADE = "promisedCascade"
    DELETE = "delete"
    MARK_WITH_TAG = "markWithTag"


class RebaseErrorHandlingStrategy(StrEnum):
    FAIL = "fail"
    FORCE = "force"


class RestoreExtent(StrEnum):
    NODE = "node"
    PAGE = "page"
    SUBTREE = "subtree"


class _Input(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is refused, because ignoring it would lose what the sender meant."""


class Command(_Input, frozen=True, kw_only=True):
    workspace_name: WorkspaceName


class NodeCommand(Command, frozen=True, kw_only=True):
    workspace_name: WorkspaceName = LIVE


class WorkspaceCommand(Command, frozen=True, kw_only=True):
    pass


class ReferenceTarget(_Input, frozen=True, kw_only=True):
    target: NodeId
    properties: dict[Name, Any] = field(default_factory=dict)


class NamedReferences(_Input, frozen=True, kw_only=True):
    """The whole list of one name. An empty one clears it."""

    reference_name: Name
    references: tuple[ReferenceTarget, ...]


class CreateRootNodeAggregateWithNode(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    node_type_name: Name
    tethered_descendant_node_aggregate_ids: dict[str, NodeId] = field(default_factory=dict)


class UpdateRootNodeAggregateDimensions(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId


class CreateNodeAggregateWithNode(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    node_type_name: Name
    origin_dimension_space_point: Point
    parent_node_aggregate_id: NodeId
    succeeding_sibling_node_aggregate_id: NodeId | None = None
    node_name: NodeName | None = None
    initial_property_values: dict[Name, Any] = field(default_factory=dict)
    tethered_descendant_node_aggregate_ids: dict[str, NodeId] = field(default_factory=dict)
    references: tuple[NamedReferences, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "node_name", self.node_name and self.node_name.lower())


class CreateNodeVariant(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    source_origin: Point
    target_origin: Point
    # The variant gets its source's tags. The hook `keepHidden` sets this.
    keep_hidden: bool = False


class SetNodeProperties(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    origin_dimension_space_point: Point
    # None unsets a property.
    property_values: dict[Name, Any]


class SetNodeReferences(NodeCommand, frozen=True, kw_only=True):
    """Give `reference_name` with its `references`, or `references_by_name`."""

    source_node_aggregate_id: NodeId
    source_origin_dimension_space_point: Point
    reference_name: Name | None = None
    references: tuple[ReferenceTarget, ...] = ()
    references_by_name: tuple[NamedReferences, ...] = ()

    @property
    def all_references(self) -> tuple[NamedReferences, ...]:
        """In whichever form they were given."""
        if self.reference_name is None:
            return self.references_by_name
        return (NamedReferences(reference_name=self.reference_name, references=self.references),)


class CoverageCommand(NodeCommand, frozen=True, kw_only=True):
    """Acts on an aggregate at a covered point, and at the others that the strategy selects."""

    node_aggregate_id: NodeId
    covered_dimension_space_point: Point
    node_variant_selection_strategy: NodeVariantSelectionStrategy


class TagSubtree(CoverageCommand, frozen=True, kw_only=True):
    tag: Tag


class UntagSubtree(CoverageCommand, frozen=True, kw_only=True):
    tag: Tag


class DisableNodeAggregate(CoverageCommand, frozen=True, kw_only=True):
    pass


class EnableNodeAggregate(CoverageCommand, frozen=True, kw_only=True):
    pass


class RemoveNodeAggregate(CoverageCommand, frozen=True, kw_only=True):
    removal_attachment_point: NodeId | None = None
    # The nodes with these origins stay, wherever they show.
    spared_origins: tuple[Point, ...] = ()


class MoveNodeAggregate(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    dimension_space_point: Point
    relation_distribution_strategy: RelationDistributionStrategy = (
        RelationDistributionStrategy.GATHER_ALL
    )
    new_parent_node_aggregate_id: NodeId | None = None
    new_preceding_sibling_node_aggregate_id: NodeId | None = None
    new_succeeding_sibling_node_aggregate_id: NodeId | None = None


class ChangeNodeAggregateName(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    new_node_name: NodeName

    def __post_init__(self) -> None:
        force_setattr(self, "new_node_name", self.new_node_name.lower())


class ChangeNodeAggregateType(NodeCommand, frozen=True, kw_only=True):
    node_aggregate_id: NodeId
    new_node_type_name: Name
    strategy: TypeChangeStrategy
    tethered_descendant_node_aggregate_ids: dict[str, NodeId] = field(default_factory=dict)
    # For the strategy `markWithTag`.
    tag: Tag | None = None


class CopyNodesRecursively(NodeCommand, frozen=True, kw_only=True):
    source_node_aggregate_id: NodeId
    source_dimension_space_point: Point
    target_dimension_space_point: Point
    target_parent_node_aggregate_id: NodeId
    target_succeeding_sibling_node_aggregate_id: NodeId | None = None
    target_node_name: NodeName | None = None
    node_aggregate_id_mapping: dict[NodeId, NodeId] = field(default_factory=dict)
    # Copy tags and references, and leave out what is removed. The hook `keepHidden` sets this.
    keep_hidden: bool = False

    def __post_init__(self) -> None:
        name = self.target_node_name
        force_setattr(self, "target_node_name", name and name.lower())


class MoveDimensionSpacePoint(NodeCommand, frozen=True, kw_only=True):
    source: Point
    target: Point


class AddDimensionShineThrough(NodeCommand, frozen=True, kw_only=True):
    source: Point
    target: Point


class RepairNodeAggregate(NodeCommand, frozen=True, kw_only=True):
    """Mends a finding of the model check, named by its fields. If that is gone, it does nothing."""

    node_aggregate_id: NodeId
    finding_type: FindingType
    dimension_space_point: Point | None = None
    name: Name | None = None
    # Without it, a repair that would delete content does nothing.
    allow_removal: bool = False
    # Of what it deleted when it first ran. The service fills it in.
    content_digest: str = ""


class RestoreNodes(NodeCommand, frozen=True, kw_only=True):
    """Makes nodes what they were at a position in the history window."""

    node_aggregate_id: NodeId
    position: Annotated[int, Meta(ge=0)]
    extent: RestoreExtent = RestoreExtent.PAGE
    # Whose past it is. By default, the workspace's own.
    source_workspace_name: WorkspaceName | None = None


class UndoRequests(NodeCommand, frozen=True, kw_only=True):
    """Takes back what some requests did to one workspace, and keeps what has happened since."""

    # Of any event of each.
    positions: Annotated[tuple[int, ...], Meta(min_length=1)]
    # The one in which they did it. By default, the same.
    source_workspace_name: WorkspaceName | None = None


class TranslatePage(NodeCommand, frozen=True, kw_only=True):
    """Stands for the `CreateNodeVariant`s that a page, its content and its ancestors need."""

    node_aggregate_id: NodeId
    source_dimension_space_point: Point
    target_origin: Point


class CreateRootWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    pass


class CreateWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    base_workspace_name: WorkspaceName


class PublishWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    # Rebase an outdated workspace first, instead of refusing.
    rebase: bool = False
    # Keep the draft as it looks, its order above all. The hook `keepOrder` sets this.
    keep_order: bool = False
    # Conflict where the base has changed a value too. The hook `guardOverwrites` sets this.
    guard_overwrites: bool = False
    # Let the draft win there.
    overwrite: bool = False


class NodeSelection(_Input, frozen=True, kw_only=True):
    """The commands given for an aggregate at a point, or without one at all points. Renaming and
    retyping match at any."""

    node_aggregate_id: NodeId
    dimension_space_point: Point | None = None


class PageSelection(_Input, frozen=True, kw_only=True):
    """A node with its content and, to publish it, the ancestors it needs. No points means all."""

    node_aggregate_id: NodeId
    dimension_space_points: tuple[Point, ...] = ()


class PublishIndividualNodesFromWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    nodes_to_publish: tuple[NodeSelection, ...] = ()
    pages_to_publish: tuple[PageSelection, ...] = ()
    keep_order: bool = False
    guard_overwrites: bool = False
    overwrite: bool = False


class DiscardWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    pass


class DiscardIndividualNodesFromWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    nodes_to_discard: tuple[NodeSelection, ...] = ()
    pages_to_discard: tuple[PageSelection, ...] = ()
    keep_order: bool = False
    guard_overwrites: bool = False


class RebaseWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    rebase_error_handling_strategy: RebaseErrorHandlingStrategy = RebaseErrorHandlingStrategy.FAIL
    keep_order: bool = False
    guard_overwrites: bool = False
    # `force` implies it.
    overwrite: bool = False


class ChangeBaseWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    base_workspace_name: WorkspaceName


class DeleteWorkspace(WorkspaceCommand, frozen=True, kw_only=True):
    pass


class UnchangedSince(_Input, frozen=True, kw_only=True):
    """A request's precondition: these nodes exist and have not changed after `position`."""

    node_aggregate_ids: tuple[NodeId, ...]
    position: int
    workspace_name: WorkspaceName = LIVE
    # The one that came with the position. A client knows those of its own recent reads and writes.
    stamp: int = 0


COMMANDS: dict[str, type[Command]] = {
    command.__name__: command
    for base in (NodeCommand, CoverageCommand, WorkspaceCommand)
    for command in base.__subclasses__()
    if command is not CoverageCommand
}

_LISTS_OF_RECORDS = {
    "references",
    "referencesByName",
    "nodesToPublish",
    "pagesToPublish",
    "nodesToDiscard",
    "pagesToDiscard",
}
_MARK_WITH_TAG = "mark_with_tag:"


def parse_command(name: str, fields: dict[str, Any]) -> Command:
    """Build a command from its camelCase JSON fields. A null field counts as absent."""
    if name not in COMMANDS:
        raise InvalidArgumentException(f"{name!r} is no command.{suggestion(name, COMMANDS)}")
    try:
        given = _without_nulls(storable_fields(fields))
        if name == SetNodeReferences.__name__:
            given = _in_one_form(given)
        elif name == ChangeNodeAggregateType.__name__:
            given = _with_tag_apart(given)
        return parse(given, COMMANDS[name])
    except TreeringError as error:
        raise error.at(name) from None


def validated(command: Command) -> Command:
    """Check a command that was built in Python, where constructors check nothing."""
    if not isinstance(command, Command):
        raise InvalidArgumentException(f"Expected a command, but got {command!r:.80}.")
    try:
        fields = msgspec.to_builtins(command)
    except (TypeError, RecursionError, UnicodeError) as error:
        raise InvalidArgumentException(f"{type(command).__name__}: {error}.") from None
    return parse_command(type(command).__name__, fields)


def _without_nulls(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    given = {key: value for key, value in fields.items() if value is not None}
    for key in _LISTS_OF_RECORDS & given.keys():
        if isinstance(given[key], list):
            given[key] = [_without_nulls(entry) for entry in given[key]]
    return given


def _in_one_form(fields: dict[str, Any]) -> dict[str, Any]:
    """Neos writes the lists of several names under `references`."""
    listed, by_name = fields.get("references"), fields.get("referencesByName")
    if "referenceName" in fields:
        if listed is not None and not by_name:
            return fields
    elif by_name and not listed:
        return fields
    elif not by_name and isinstance(listed, list) and any(map(_has_name, listed)):
        return fields | {"references": [], "referencesByName": listed}
    raise InvalidArgumentException(
        "Give either `referenceName` with its `references`, or a list of such pairs as "
        "`referencesByName`."
    )


def _has_name(entry: Any) -> bool:
    return isinstance(entry, dict) and "referenceName" in entry


def _with_tag_apart(fields: dict[str, Any]) -> dict[str, Any]:
    """Neos writes the tag into the strategy."""
    marks, strategy = TypeChangeStrategy.MARK_WITH_TAG, fields.get("strategy")
    if isinstance(strategy, str) and strategy.startswith(_MARK_WITH_TAG) and "tag" not in fields:
        return fields | {"strategy": marks, "tag": strategy.removeprefix(_MARK_WITH_TAG)}
    if (strategy == marks) != ("tag" in fields):
        raise InvalidArgumentException(f"The strategy `{marks}` needs a `tag`; no other takes one.")
    return fields
