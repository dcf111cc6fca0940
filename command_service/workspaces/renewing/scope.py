"""The part of a draft that has to run again. The rest cannot tell whether it has.

It begins with what is selected and with what the base has changed, and takes in whatever may
depend on those, or they on it, until nothing is added. An aggregate comes with all of its commands.
A value concerns only its own aggregate. An arrangement, such as a creation, a move or a tag, also
concerns the arrangements above it, below it and beside it.

New siblings are the exception, or the pages of a new section could not be published one by one.
While the draft and the base have only added to a family, one set of sort keys can serve both. The
family is then shared: what is published takes its keys along. Where both have added, it is crowded
too, and the draft's nodes may get new keys, but no new events.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from command_service.log.event_log import StoredEvent, content_event
from command_service.log.transaction import Transaction
from command_service.workspaces.recorded import RecordedCommand, recorded_commands
from command_service.workspaces.renewing.drafted import Drafted, Kinds, TooWide
from treering._server.graph.pages import has_documents, is_document
from treering._server.graph.records import NO_PARENT, Aggregate, WorkspaceRecord
from treering._server.graph.traversal import chunks
from treering._server.graph.values import reference_targets
from treering.model import events as e
from treering.model.renewals import Renewal

# Their ids go into one event.
_MOST_AGGREGATES = 20_000
# Under this aggregate id, the log lists the events that change every node.
_EVERY_NODE = ""

_CREATING = (e.NodeAggregateWithNodeWasCreated, e.RootNodeAggregateWithNodeWasCreated)
_ADDING = (*_CREATING, e.NodeVariantWasCreated)
# They may take away what lies below.
_TAKING = (
    e.NodeAggregateWasRemoved,
    e.NodeAggregateTypeWasChanged,
    e.RootNodeAggregateDimensionsWereUpdated,
)
_UPSETTING = (*_TAKING, e.NodeAggregateWasMoved)
_REARRANGING = (*_UPSETTING, e.NodeVariantWasCreated, e.NodeAggregateNameWasChanged)
_PLACING = (*_CREATING, *_REARRANGING)
# They bear on who is online, and at which URL. As arrangements, edits are those of a segment.
_EXPOSING = (e.SubtreeWasTagged, e.SubtreeWasUntagged, e.NodePropertiesWereSet)


class Scope:
    """Its methods raise `TooWide`."""

    def __init__(
        self,
        transaction: Transaction,
        draft: WorkspaceRecord,
        base: WorkspaceRecord,
        drafted: Drafted,
        may_share: bool,
    ) -> None:
        self.ids: set[str] = set()
        graph = transaction.graph
        self._model = transaction.model
        self._views = graph.view(draft), graph.view_at_fork(draft), graph.view(base)
        self._drafted = drafted
        self._may_share = may_share and not draft.is_held_back
        self._events: dict[int, StoredEvent] = {}
        # By parent, the children that the draft has arranged.
        self._shared: dict[str, set[str]] = {}
        # The parents whose families have been looked at, and those in which the base has done
        # more than to create nodes.
        self._known_families: set[str] = set()
        self._changed_families: set[str] = set()
        self.crowded_parent_ids: set[str] = set()
        if drafted.arrangements([_EVERY_NODE]):
            raise TooWide

    # What it has come to

    def commands(self) -> Iterator[RecordedCommand]:
        return recorded_commands(self._events[each] for each in sorted(self._events))

    @property
    def positions(self) -> Collection[int]:
        return self._events.keys()

    @property
    def shared_parent_ids(self) -> set[str]:
        return {parent for parent, ids in self._shared.items() if not ids <= self.ids}

    @property
    def renewal(self) -> Renewal:
        shared = self.shared_parent_ids
        return Renewal(
            node_aggregate_ids=tuple(sorted(self.ids)),
            shared_parent_ids=tuple(sorted(shared)),
            crowded_parent_ids=tuple(sorted(shared & self.crowded_parent_ids)),
        )

    def require_a_rest(self) -> None:
        """A draft that has no changes left must not seem to have some."""
        if not self._drafted.has_more_events_than(len(self._events)):
            raise TooWide

    def supersede(self) -> None:
        self._drafted.supersede(self.positions)

    # Adding to it

    def follow_base(self) -> None:
        """First of all: what its changes concern, and the edits that are known to clash with it."""
        self._take_in(self._drafted.contested() | self._concerned_by_base())

    def select(self, node_ids: Collection[str], page_ids: Collection[str] = ()) -> None:
        self._take_in(self._drafted.touched({*node_ids, *page_ids, *self._content(page_ids)}))

    def stop_sharing(self, parent_ids: Iterable[str]) -> None:
        self._take_in({id_ for each in parent_ids for id_ in self._shared.pop(each)})

    def stop_sharing_where_placed(self) -> None:
        """For a rebase, in which all of its commands stay."""
        while True:
            placed = _having(self._drafted.arrangements(self.ids), _ADDING)
            parent_ids = [x for x in self.shared_parent_ids if self._shared[x] & placed]
            if not parent_ids:
                return
            self.stop_sharing(parent_ids)

    def _content(self, page_ids: Collection[str]) -> set[str]:
        found: set[str] = set()
        level, is_top = set(page_ids), True
        while level := self._drafted.children(level) - found:
            states = (x for view in self._views for x in view.aggregates(level).values())
            unseen, content = set(level), set()
            for each in states:
                unseen.discard(each.id)
                if self._may_be_content(each, is_top):
                    content.add(each.id)
            level, is_top = content | unseen, False
            found |= level
        return found

    def _may_be_content(self, child: Aggregate, is_top: bool) -> bool:
        if has_documents(self._model):
            return not is_document(self._model, child.node_type_name)
        return child.is_tethered or not is_top

    def _concerned_by_base(self) -> set[str]:
        drafted = self._drafted
        kinds, owners = drafted.changes_in_base()
        if _EVERY_NODE in kinds:
            raise TooWide
        parent_ids = drafted.parents(_having(kinds, _PLACING))
        self.crowded_parent_ids = self._crowded(kinds, parent_ids) if self._may_share else set()
        self._changed_families = changed = parent_ids - self.crowded_parent_ids
        above = drafted.arrangements(drafted.with_ancestors(parent_ids))
        near = drafted.placed_below(changed | _having(kinds, (e.NodeVariantWasCreated,)))
        near |= owners | drafted.descendants(_having(kinds, (e.NodeAggregateWasMoved,)))
        taken = _having(kinds, _TAKING)
        taken |= drafted.descendants(taken)
        return (
            drafted.touched(kinds.keys() | taken)
            | drafted.referring_to(taken)
            | drafted.arrangements(near).keys()
            | _having(above, _UPSETTING)
            | self._siblings(self.crowded_parent_ids)
        )

    def _crowded(self, in_base: Kinds, parent_ids: set[str]) -> set[str]:
        """Those below which the draft has placed nodes, and the base has only created others."""
        drafted, (draft, _, base) = self._drafted, self._views
        found = drafted.parents(drafted.placed_below(parent_ids)) & (parent_ids - {NO_PARENT})
        found -= drafted.parents(_having(in_base, _REARRANGING)) if found else set()
        for chunk in chunks(drafted.children(found) & _having(in_base, _CREATING), 256, 256):
            for new in base.aggregates(chunk).values():
                rivals = (
                    x for x in new.parent_ids if new.name and draft.named_children(x, new.name)
                )
                found -= set(new.parent_ids if draft.aggregate(new.id) else rivals)
        return found

    def _take_in(self, ids: set[str]) -> None:
        while ids := ids - self.ids:
            self.ids |= ids
            if len(self.ids) > _MOST_AGGREGATES:
                raise TooWide
            ids = self._concerned_by(ids)

    def _concerned_by(self, ids: set[str]) -> set[str]:
        drafted = self._drafted
        stored = drafted.events_of(ids)
        self._events.update((each.position, each) for each in stored)
        events = [content_event(x) for x in stored if x.type != e.NodePropertiesWereSet.__name__]
        kinds = drafted.arrangements(ids)
        targets = {id_ for each in events for id_ in reference_targets(each)}
        lost = self._displaced(ids - kinds.keys())
        parent_ids = drafted.parents(kinds.keys() | lost) | set(_parents(events))
        near = targets | drafted.with_ancestors(parent_ids) | drafted.children(kinds)
        near |= drafted.descendants(_having(kinds, (e.NodeAggregateWasMoved, *_EXPOSING)))
        return (
            drafted.in_commands_at([x.position for x in stored if self._may_lack_company(x)])
            | drafted.arrangements(near - self.ids).keys()
            | drafted.touched(drafted.descendants(_having(kinds, _TAKING)))
            | drafted.referring_to(_having(kinds, (*_ADDING, *_TAKING)) | lost)
            | self._displaced(targets - self.ids)
            | self._siblings(parent_ids - self._known_families)
        )

    def _may_lack_company(self, event: StoredEvent) -> bool:
        """Whether its command may have events that are not here yet."""
        if event.position + 1 not in self._events and not event.ends_request:
            return True
        is_first = e.decode_metadata(event.metadata).command_class
        return not is_first and event.position - 1 not in self._events

    def _displaced(self, ids: set[str]) -> set[str]:
        """A node that has gone with an ancestor has no event to tell of it."""
        found = set()
        for chunk in chunks(ids, 256, 256):
            now, then = (view.aggregates(chunk) for view in self._views[:2])
            found |= {x for x in then if x not in now or now[x].placements != then[x].placements}
        return found

    def _siblings(self, parent_ids: set[str]) -> set[str]:
        self._known_families |= parent_ids
        families, found = self._drafted.families(parent_ids), set[str]()
        arranged = self._drafted.arrangements(set().union(*families.values()))
        for parent_id, children in families.items():
            kinds = {id_: arranged[id_] for id_ in children if id_ in arranged}
            if self._can_share(parent_id, kinds):
                self._shared[parent_id] = set(kinds)
                # A page that the base has may be about to give its URL up.
                found |= _having(kinds, _EXPOSING) - _having(kinds, _CREATING)
            else:
                found.update(kinds)
        return found

    def _can_share(self, parent_id: str, children: Kinds) -> bool:
        harmless = (*_ADDING, *_EXPOSING)
        return (
            self._may_share
            and parent_id not in self._changed_families
            and all(issubclass(kind, harmless) for each in children.values() for kind in each)
        )


def _having(kinds: Kinds, wanted: tuple[type[e.Event], ...]) -> set[str]:
    return {id_ for id_, own in kinds.items() if any(issubclass(x, wanted) for x in own)}


def _parents(events: Iterable[e.ContentEvent]) -> Iterator[str]:
    for event in events:
        if isinstance(event, e.NodeAggregateWithNodeWasCreated):
            yield event.parent_node_aggregate_id
        elif isinstance(event, e.NodeAggregateWasMoved) and event.new_parent_node_aggregate_id:
            yield event.new_parent_node_aggregate_id
