"""Keeps a caller's commands away from the documents that none of its roles may read.

It judges each command where it runs: as it is sent, and again wherever a rebase or a publish
brings it, because the same id may be another document there, or one that was restricted since.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial

from msgspec.structs import replace

from command_service.log.event_log import StoredEvent, content_event
from command_service.log.transaction import Transaction
from command_service.rules.decide import decide
from command_service.rules.situation import Decision, Situation
from treering._server.access.restrictions import Present, Restrictions, has_restrictions, ids_below
from treering._server.graph.records import LATEST, Aggregate, WorkspaceRecord
from treering._server.graph.source import View, require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering.errors import PermissionDenied, TreeringError
from treering.hooks.command import Caller
from treering.model import commands as c
from treering.model import events as e
from treering.model.points import Point
from treering.model.timeable import DATES

_A_DOCUMENT = "a document that no role of the token may read"
_ID_SUFFIXES = ("node_aggregate_id", "attachment_point")
# What a command or event changes, and what it puts something below.
_SUBJECT_FIELDS = (
    "node_aggregate_id",
    "parent_node_aggregate_id",
    "new_parent_node_aggregate_id",
    "target_parent_node_aggregate_id",
)


class DocumentGuard:
    """For one request."""

    def __init__(self, transaction: Transaction, caller: Caller) -> None:
        self._graph = transaction.graph
        self._caller = caller
        self._by_stream: dict[int, Restrictions] = {}

    def start_anew(self) -> None:
        """Until then, the caller may go on with what it has restricted itself."""
        self._by_stream.clear()

    # What is named

    def withheld(self, workspace_name: str, ids: Collection[str]) -> set[str]:
        workspace = self._graph.workspace(workspace_name)
        return self._in(workspace).withheld(ids) if workspace else set()

    def require_readable(self, workspace_name: str, ids: Collection[str]) -> None:
        if withheld := self.withheld(workspace_name, ids):
            raise PermissionDenied(f"No role of the token may read {min(withheld)!r}.")

    def require_named(self, command: c.Command) -> None:
        self.require_readable(command.workspace_name, self._named(command))

    def allow(self, workspace_name: str, ids: Iterable[str]) -> None:
        if workspace := self._graph.workspace(workspace_name):
            self._in(workspace).allow(ids)

    def allow_changes(self, sent: c.Command, by_hooks: c.Command) -> None:
        """What a hook names, it names on its own authority."""
        self.allow(by_hooks.workspace_name, self._named(by_hooks) - self._named(sent))

    def _named(self, command: c.Command) -> set[str]:
        fields = (each for each in command.__struct_fields__ if each.endswith(_ID_SUFFIXES))
        named = {id_ for each in fields if (id_ := getattr(command, each))}
        workspace = self._graph.workspace(command.workspace_name)
        if workspace and isinstance(command, c.SetNodeReferences):
            # The command replaces a whole list, so it may keep the targets that are there.
            source = self._graph.view(workspace).aggregate(command.source_node_aggregate_id)
            nodes = source.nodes.values() if source else ()
            kept = {link.target for node in nodes for link in node.links}
            named |= _targets(command.all_references) - kept
        elif isinstance(command, c.CreateNodeAggregateWithNode):
            named |= _targets(command.references)
        return named

    # What follows from it

    def decide(self, situation: Situation, command: c.NodeCommand) -> Decision:
        """As the rules do."""
        if situation.recorded_events is None:
            self.require_named(command)
        else:
            # A sibling or a reference's target that was restricted since is no conflict.
            self.require_readable(command.workspace_name, _subjects(command))
        restrictions = self._in(situation.workspace)
        try:
            decision = decide(replace(situation, withheld=restrictions.withheld), command)
        except TreeringError as refusal:
            # Its message would describe the document.
            if (id_ := refusal.details.get("node_aggregate_id")) and restrictions.withheld([id_]):
                raise PermissionDenied(f"The command conflicts with {_A_DOCUMENT}.") from None
            raise
        return Decision(decision.command, map(self.checked, decision.events))

    def checked(self, event: e.ContentEvent) -> e.ContentEvent:
        """Just before it is applied."""
        workspace = require_workspace(self._graph, event.workspace_name)
        restrictions, view = self._in(workspace), self._graph.view(workspace)
        if restrictions.withheld(_subjects(event)):
            raise PermissionDenied(f"This would change {_A_DOCUMENT}.")
        if isinstance(event, e.DimensionEvent):
            self.require_nothing_withheld(workspace)
        elif isinstance(event, e.NodeEvent) and (top := view.aggregate(event.node_aggregate_id)):
            tops = [top.placements[x] for x in top.placements.keys() & _taken_along(event, top)]
            if tops and self._may_find_any and any(restrictions.among(ids_below(view, tops))):
                raise PermissionDenied(f"Below {top.id!r} lies {_A_DOCUMENT}.")
        return event

    # Whole workspaces

    def require_nothing_withheld(self, workspace: WorkspaceRecord) -> None:
        if self._may_find_any:
            self._graph.write_pending()
            suspects = self._present(workspace).suspects()
            if any(self._in(workspace).among(suspects)):
                raise PermissionDenied(f"{workspace.name!r} holds {_A_DOCUMENT}.")

    def require_no_withheld_work(
        self, draft: WorkspaceRecord, events: Iterator[StoredEvent]
    ) -> None:
        """Others' work on such a document is not the caller's to publish or to drop.

        This goes by the draft's own permissions. An edit of a document that the base has
        restricted since can then still be discarded.
        """
        if not (draft.has_changes and self._may_find_any):
            return
        views = self._graph.view(draft), self._graph.view_at_fork(draft)
        judges = [Restrictions(self._caller.roles, view, lambda ids: set()) for view in views]
        by_others = (
            id_
            for each in events
            if e.decode_metadata(each.metadata).initiating_user_id != self._caller.token_name
            for id_ in _subjects(content_event(each))
        )
        for ids in chunks(by_others, 256):
            if any(each.withheld(ids) for each in judges):
                raise PermissionDenied(
                    f"{draft.name!r} has another author's changes to {_A_DOCUMENT}. "
                    "Use a token that may."
                )

    # The past

    def require_none_withheld(self, workspace: WorkspaceRecord, ids: Iterable[str]) -> None:
        _refuse_any(self._in(workspace).among(ids))

    def require_none_withheld_then(
        self,
        workspace: WorkspaceRecord,
        position: int,
        view: View,
        today: StoredGraph,
        ids: Iterable[str],
    ) -> None:
        """As a read of the past judges them. `today` must have the versions since the position."""
        roles = self._caller.roles
        present = Present(roles, today, workspace, position)
        _refuse_any(Restrictions(roles, view, present.withheld).among(ids))

    # Judging

    def _in(self, workspace: WorkspaceRecord) -> Restrictions:
        if workspace.stream not in self._by_stream:
            view, in_bases = self._graph.view(workspace), partial(self._in_bases, workspace)
            self._by_stream[workspace.stream] = Restrictions(self._caller.roles, view, in_bases)
        return self._by_stream[workspace.stream]

    def _in_bases(self, workspace: WorkspaceRecord, ids: Collection[str]) -> set[str]:
        """From rows that are written. A pending change belongs to a request that is not answered
        yet, and so might as well come later."""
        if not (ids and workspace.inherited and self._has_written_any):
            return set()
        withheld = self._present(workspace).withheld(ids)
        # What the draft has created only shares an id with the document, and cannot be published.
        return withheld and set(self._graph.view_at_fork(workspace).aggregates(withheld))

    def _present(self, workspace: WorkspaceRecord) -> Present:
        graph = self._graph
        return Present(self._caller.roles, graph.stored, workspace, LATEST, graph.workspace)

    @cached_property
    def _has_written_any(self) -> bool:
        return has_restrictions(self._graph.stored)

    @cached_property
    def _may_find_any(self) -> bool:
        """Spares a repository without restricted documents every search for one."""
        self._graph.write_pending()
        return has_restrictions(self._graph.stored)


def _refuse_any(withheld: Iterable[str]) -> None:
    if any(withheld):
        raise PermissionDenied(f"This involves {_A_DOCUMENT}.")


def _targets(lists: Iterable[c.NamedReferences]) -> set[str]:
    return {each.target for named in lists for each in named.references}


def _subjects(record: c.NodeCommand | e.ContentEvent) -> list[str]:
    if isinstance(record, c.SetNodeReferences):
        return [record.source_node_aggregate_id]
    return [id_ for field in _SUBJECT_FIELDS if (id_ := getattr(record, field, None))]


def _taken_along(event: e.NodeEvent, top: Aggregate) -> Collection[Point]:
    """The points at which the event bears on all that lies below its node."""
    match event:
        case e.NodeAggregateWasRemoved():
            return event.affected_covered_dimension_space_points
        case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            return event.affected_dimension_space_points
        case e.NodePropertiesWereSet() if _changes_dates(event, top):
            return event.affected_dimension_space_points
        case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=str(parent_id)):
            moved = {each.dimension_space_point for each in event.succeeding_siblings_for_coverage}
            return [p for p, x in top.placements.items() if p in moved and x.parent_id != parent_id]
    return ()


def _changes_dates(event: e.NodePropertiesWereSet, top: Aggregate) -> bool:
    """Timed visibility would turn that into a tag."""
    node = top.nodes.get(event.origin_dimension_space_point)
    old = node.properties if node else {}
    new = dict.fromkeys(event.properties_to_unset)
    new |= {name: each.value for name, each in event.property_values.items()}
    return any(new[name] != old.get(name) for name in new.keys() & DATES)
