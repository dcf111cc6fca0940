"""The events, as the log stores them and hooks see them."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from treering.errors import EventCannotBeApplied
from treering.model.assets import Asset, AssetVariant
from treering.model.commands import NodeSelection
from treering.model.erasure import ErasedAuthor, ErasedNode
from treering.model.identifiers import (
    DEFAULT_AUTHOR,
    LIVE,
    Name,
    NodeId,
    NodeName,
    Tag,
    WorkspaceName,
)
from treering.model.migrations import Amendment, MigrationRecord, MigrationRun, PointMove
from treering.model.points import Point, decode_point
from treering.model.record import Record
from treering.model.renewals import Renewal
from treering.model.sites import Site


class Classification(StrEnum):
    ROOT = "root"
    REGULAR = "regular"
    TETHERED = "tethered"


class PropertyValue(Record, frozen=True):
    value: Any
    type: str


class Sibling(Record, frozen=True):
    """At this point, the node goes directly before that aggregate; with None, last."""

    dimension_space_point: Point
    node_aggregate_id: NodeId | None = None


class StoredReference(Record, frozen=True, omit_defaults=True):
    target: NodeId
    properties: dict[Name, PropertyValue] = field(default_factory=dict)


class ReferenceGroup(Record, frozen=True):
    reference_name: Name
    references: tuple[StoredReference, ...]


class Event(Record, frozen=True, kw_only=True):
    pass


class ContentEvent(Event, frozen=True, kw_only=True):
    """Changes the content of one workspace."""

    workspace_name: WorkspaceName
    content_stream_id: str


class NodeEvent(ContentEvent, frozen=True, kw_only=True):
    node_aggregate_id: NodeId


class RootNodeAggregateWithNodeWasCreated(NodeEvent, frozen=True, kw_only=True):
    node_type_name: Name
    covered_dimension_space_points: tuple[Point, ...]
    node_aggregate_classification: Classification = Classification.ROOT


class RootNodeAggregateDimensionsWereUpdated(NodeEvent, frozen=True, kw_only=True):
    covered_dimension_space_points: tuple[Point, ...]


class NodeAggregateWithNodeWasCreated(NodeEvent, frozen=True, kw_only=True):
    node_type_name: Name
    origin_dimension_space_point: Point
    succeeding_siblings_for_coverage: tuple[Sibling, ...]
    parent_node_aggregate_id: NodeId
    node_name: NodeName | None = None
    initial_property_values: dict[Name, PropertyValue]
    node_aggregate_classification: Classification
    # Only in imported events.
    node_references: tuple[ReferenceGroup, ...] = ()


class NodeVariantWasCreated(NodeEvent, frozen=True, kw_only=True):
    """The three kinds name their fields differently; `target_origin` and `siblings` do not."""

    source_origin: Point

    @property
    def target_origin(self) -> Point:
        raise NotImplementedError

    @property
    def siblings(self) -> tuple[Sibling, ...]:
        raise NotImplementedError


class NodeSpecializationVariantWasCreated(NodeVariantWasCreated, frozen=True, kw_only=True):
    specialization_origin: Point
    specialization_siblings: tuple[Sibling, ...]

    @property
    def target_origin(self) -> Point:
        return self.specialization_origin

    @property
    def siblings(self) -> tuple[Sibling, ...]:
        return self.specialization_siblings


class NodeGeneralizationVariantWasCreated(NodeVariantWasCreated, frozen=True, kw_only=True):
    generalization_origin: Point
    variant_succeeding_siblings: tuple[Sibling, ...]

    @property
    def target_origin(self) -> Point:
        return self.generalization_origin

    @property
    def siblings(self) -> tuple[Sibling, ...]:
        return self.variant_succeeding_siblings


class NodePeerVariantWasCreated(NodeVariantWasCreated, frozen=True, kw_only=True):
    peer_origin: Point
    peer_succeeding_siblings: tuple[Sibling, ...]

    @property
    def target_origin(self) -> Point:
        return self.peer_origin

    @property
    def siblings(self) -> tuple[Sibling, ...]:
        return self.peer_succeeding_siblings


class NodePropertiesWereSet(NodeEvent, frozen=True, kw_only=True):
    origin_dimension_space_point: Point
    affected_dimension_space_points: tuple[Point, ...]
    property_values: dict[Name, PropertyValue]
    properties_to_unset: tuple[Name, ...] = ()


class NodeReferencesWereSet(NodeEvent, frozen=True, kw_only=True):
    affected_source_origin_dimension_space_points: tuple[Point, ...]
    references: tuple[ReferenceGroup, ...]


class SubtreeWasTagged(NodeEvent, frozen=True, kw_only=True):
    affected_dimension_space_points: tuple[Point, ...]
    tag: Tag


class SubtreeWasUntagged(NodeEvent, frozen=True, kw_only=True):
    affected_dimension_space_points: tuple[Point, ...]
    tag: Tag


class NodeAggregateWasRemoved(NodeEvent, frozen=True, kw_only=True):
    affected_occupied_dimension_space_points: tuple[Point, ...] = ()
    affected_covered_dimension_space_points: tuple[Point, ...]
    removal_attachment_point: NodeId | None = None


class NodeAggregateWasMoved(NodeEvent, frozen=True, kw_only=True):
    new_parent_node_aggregate_id: NodeId | None = None
    succeeding_siblings_for_coverage: tuple[Sibling, ...]


class NodeAggregateNameWasChanged(NodeEvent, frozen=True, kw_only=True):
    # None only from a restore or undo, for a node that is to have no name.
    new_node_name: NodeName | None


class NodeAggregateTypeWasChanged(NodeEvent, frozen=True, kw_only=True):
    new_node_type_name: Name


class DimensionEvent(ContentEvent, frozen=True, kw_only=True):
    source: Point
    target: Point


class DimensionSpacePointWasMoved(DimensionEvent, frozen=True, kw_only=True):
    pass


class DimensionShineThroughWasAdded(DimensionEvent, frozen=True, kw_only=True):
    pass


class WorkspaceEvent(Event, frozen=True, kw_only=True):
    """Gives a workspace a new content stream, or removes it."""

    workspace_name: WorkspaceName


class RootWorkspaceWasCreated(WorkspaceEvent, frozen=True, kw_only=True):
    new_content_stream_id: str


class WorkspaceWasCreated(WorkspaceEvent, frozen=True, kw_only=True):
    base_workspace_name: WorkspaceName
    new_content_stream_id: str


class WorkspaceBaseWorkspaceWasChanged(WorkspaceEvent, frozen=True, kw_only=True):
    base_workspace_name: WorkspaceName
    new_content_stream_id: str


class WorkspaceWasHeldBack(WorkspaceEvent, frozen=True, kw_only=True):
    """The workspace is back at its fork, since its changes cannot all run on its base any more.

    The events that follow repeat there what is being published. A partial publish or discard with
    `held_back` then makes that its new fork.
    """

    new_content_stream_id: str


class WorkspaceWasForkedAnew(WorkspaceEvent, frozen=True, kw_only=True, omit_defaults=True):
    """The workspace now equals its base. The changes that it keeps follow as new events."""

    new_content_stream_id: str
    previous_content_stream_id: str
    # It stays as it is instead. See `WorkspaceWasHeldBack`.
    held_back: bool = False
    # Of a long draft, which keeps its content stream.
    renewal: Renewal | None = None


class WorkspaceWasPublished(WorkspaceWasForkedAnew, frozen=True, kw_only=True):
    workspace_name: WorkspaceName = field(name="sourceWorkspaceName")
    target_workspace_name: WorkspaceName
    new_content_stream_id: str = field(name="newSourceContentStreamId")
    previous_content_stream_id: str = field(name="previousSourceContentStreamId")


class WorkspaceWasPartiallyPublished(WorkspaceWasPublished, frozen=True, kw_only=True):
    published_nodes: tuple[NodeSelection, ...]


class WorkspaceWasDiscarded(WorkspaceWasForkedAnew, frozen=True, kw_only=True):
    pass


class WorkspaceWasPartiallyDiscarded(WorkspaceWasDiscarded, frozen=True, kw_only=True):
    discarded_nodes: tuple[NodeSelection, ...]


class WorkspaceWasRebased(WorkspaceWasForkedAnew, frozen=True, kw_only=True):
    pass


class WorkspaceWasRemoved(WorkspaceEvent, frozen=True, kw_only=True):
    pass


class RegistryEvent(Event, frozen=True, kw_only=True):
    """Records something that content rests on. It changes no node, and is in no content stream."""

    # That of the import; otherwise `live`.
    workspace_name: WorkspaceName = LIVE


class SitesWereImported(RegistryEvent, frozen=True, kw_only=True):
    """They hold for this root workspace and its drafts, in place of any earlier ones."""

    sites: tuple[Site, ...]


class AssetWasRegistered(RegistryEvent, frozen=True, kw_only=True):
    asset: Asset


class AssetVariantWasRegistered(RegistryEvent, frozen=True, kw_only=True):
    """It holds in every workspace, until the same id is registered again."""

    variant: AssetVariant


class MigrationEvent(RegistryEvent, frozen=True, kw_only=True):
    """It holds for one content stream of its workspace."""

    # The position of the event that began the stream.
    stream: int


class MigrationWasStaged(MigrationEvent, frozen=True, kw_only=True):
    """The workspace is the target of this run."""

    run: MigrationRun


class AmendmentWasStaged(MigrationEvent, frozen=True, kw_only=True):
    """It takes effect if that run's target is published."""

    run_id: str
    amendment: Amendment


class MigrationWasRecorded(MigrationEvent, frozen=True, kw_only=True):
    """The workspace has had a migration, and so has whatever is forked from it afterwards."""

    record: MigrationRecord
    # The rest is for the drafts that were open. An imported record has none of it.
    run_id: str = ""
    drafts_checked_until: int = 0
    moves: tuple[PointMove, ...] = ()
    # The migration's events lie between this position and the record.
    began_after: int = 0
    has_changed_content: bool = False
    # It has been undone, and so the workspace has not had it after all.
    is_undone: bool = False


class ScheduledRequestWasRefused(Event, frozen=True, kw_only=True):
    """It changes nothing. `client.schedule.get` has the whole refusal."""

    scheduled_request_id: str
    at: datetime
    # That of its first command.
    workspace_name: WorkspaceName
    # Such as "SelectionHasChanged".
    error: str


class ValuesWereErased(Event, frozen=True, kw_only=True):
    """Earlier events have lost these values, or this author's name. It is a request by itself."""

    nodes: tuple[ErasedNode, ...] = ()
    erased_author: ErasedAuthor | None = None
    reason: str
    # It holds for all workspaces, but hooks may count on every event to name one.
    workspace_name: WorkspaceName = LIVE


EVENTS: dict[str, type[Event]] = {
    event.__name__: event
    for event in (
        RootNodeAggregateWithNodeWasCreated,
        RootNodeAggregateDimensionsWereUpdated,
        NodeAggregateWithNodeWasCreated,
        NodeSpecializationVariantWasCreated,
        NodeGeneralizationVariantWasCreated,
        NodePeerVariantWasCreated,
        NodePropertiesWereSet,
        NodeReferencesWereSet,
        SubtreeWasTagged,
        SubtreeWasUntagged,
        NodeAggregateWasRemoved,
        NodeAggregateWasMoved,
        NodeAggregateNameWasChanged,
        NodeAggregateTypeWasChanged,
        DimensionSpacePointWasMoved,
        DimensionShineThroughWasAdded,
        RootWorkspaceWasCreated,
        WorkspaceWasCreated,
        WorkspaceBaseWorkspaceWasChanged,
        WorkspaceWasPublished,
        WorkspaceWasPartiallyPublished,
        WorkspaceWasDiscarded,
        WorkspaceWasPartiallyDiscarded,
        WorkspaceWasRebased,
        WorkspaceWasHeldBack,
        WorkspaceWasRemoved,
        SitesWereImported,
        AssetWasRegistered,
        AssetVariantWasRegistered,
        ScheduledRequestWasRefused,
        MigrationWasStaged,
        AmendmentWasStaged,
        MigrationWasRecorded,
        ValuesWereErased,
    )
}

_DECODERS = {
    name: msgspec.json.Decoder(event, dec_hook=decode_point) for name, event in EVENTS.items()
}


def decode_event(type_name: str, payload: str | bytes) -> Event:
    if type_name not in _DECODERS:
        raise EventCannotBeApplied(f"The event type {type_name!r} is unknown to this version.")
    return _DECODERS[type_name].decode(payload)


class Contested(Record, frozen=True):
    """A value that a draft's command sets, and that its base had changed before the last fork."""

    origin: Point
    name: str
    is_reference: bool
    # Of the event that gave the value which the editor replaced, or 0 if there was none.
    replaced_at: int


class Metadata(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What Treering itself reads and writes of an event's metadata."""

    # On a command's first event: what a rebase runs again.
    command_class: str | None = None
    command_payload: msgspec.Raw = msgspec.Raw()
    initiating_user_id: str | None = None
    initiating_timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    published_from: str | None = None
    # On an imported event: a further request began with it in the log that was exported.
    begins_request: bool = False
    # Only in a draft.
    contested: tuple[Contested, ...] = ()
    # On a tag that a timeable node's date has set or taken away.
    follows_date: bool = False
    # On a step of a restore or undo: the time whose state it brings back.
    as_of: Annotated[datetime, Meta(tz=True)] | None = None
    # On a fork: tells whether the node types or dimensions have changed since.
    model_digest: str | None = None


decode_metadata = msgspec.json.Decoder(Metadata, dec_hook=decode_point).decode


class Envelope(Record, frozen=True, kw_only=True):
    """Where an event stands in the log, and who caused it."""

    position: int
    id: str
    recorded_at: datetime
    request_id: str
    ends_request: bool
    metadata_json: str

    @property
    def metadata(self) -> dict[str, Any]:
        return msgspec.json.decode(self.metadata_json, type=dict[str, Any])

    @property
    def author(self) -> str:
        return decode_metadata(self.metadata_json).initiating_user_id or DEFAULT_AUTHOR

    @property
    def initiated_at(self) -> datetime:
        """When the editor acted, which a publish or rebase keeps."""
        return decode_metadata(self.metadata_json).initiating_timestamp or self.recorded_at

    @property
    def published_from(self) -> str | None:
        """The workspace whose publication brought this event here."""
        return decode_metadata(self.metadata_json).published_from
