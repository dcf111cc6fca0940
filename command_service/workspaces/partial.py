"""Publishing or discarding a part of a draft, whatever conflicts the rest has.

The draft is rehearsed on the base as it is now, and split there. If one of its commands cannot run
there, it is split on its old fork instead, and each piece is then tried on the base by itself. If
what stays still cannot run, the draft is held back: it keeps its old fork, with the published part
worked in. So it looks the same, and conflicts the same way later.

Of a long draft, only the selection's scope is rehearsed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from typing import Any

from command_service.log.transaction import Rules, TakeBack
from command_service.workspaces.discarding import without_selected
from command_service.workspaces.handle import WorkspaceHandle
from command_service.workspaces.overwrites import Clash, Target
from command_service.workspaces.piece import Piece
from command_service.workspaces.publishing import Split, require_nothing_exposed, split_draft
from command_service.workspaces.recorded import Marks, RecordedCommand
from command_service.workspaces.rehearsal import AsRecorded, Rehearsal, as_drafted
from command_service.workspaces.renewing.drafted import TooWide
from command_service.workspaces.renewing.scope import Scope
from command_service.workspaces.replay import Replay, as_rehearsed
from command_service.workspaces.selection import as_in_neos, nodes_on_pages
from treering import errors
from treering._server.graph.source import View
from treering._server.graph.traversal import siblings_beyond
from treering.model import commands as c
from treering.model import events as e


def run_partial(handle: WorkspaceHandle, attempt: Callable[[], _Partial]) -> None:
    """An attempt remembers its rehearsals, so each scope takes a new one."""
    whole = attempt()
    if scope := whole.scope():
        with suppress(TooWide):
            _run_within(scope, handle, attempt)
            return
    whole.run()


def _run_within(scope: Scope, handle: WorkspaceHandle, attempt: Callable[[], _Partial]) -> None:
    with handle.narrowed(scope):
        while parent_ids := (part := attempt()).families_not_to_share(scope):
            scope.stop_sharing(parent_ids)
            scope.require_a_rest()
        alone = part.scope(may_share=False, with_base=False) if part.conflicts else None
        if not (alone and part.conflicts.isdisjoint(alone.positions)):
            part.run()
            return
    # It is held back for other changes than these, and so the base's do not come in.
    with handle.narrowed(alone):
        attempt().run_on_old_fork(may_catch_up=False)


class _Partial:
    _ending: type[e.WorkspaceWasForkedAnew]
    _nodes: tuple[c.NodeSelection, ...]
    _pages: tuple[c.PageSelection, ...]
    # Pages count as their own nodes here.
    _selected: tuple[c.NodeSelection, ...]
    _overwrites = False

    def __init__(
        self, handle: WorkspaceHandle, rehearses: bool, compares: bool, **about: Any
    ) -> None:
        """`about` has the fields of the event that ends it."""
        self._handle = handle
        self._transaction = handle.transaction
        self._draft, self._base = handle.with_base()
        self._comparison = handle.comparison() if compares else None
        self._rehearses = rehearses
        self._about = about

    def _split(self, whole: Rehearsal) -> Split:
        raise NotImplementedError

    def _split_as_in_neos(self) -> tuple[Iterable[RecordedCommand], Iterable[RecordedCommand]]:
        raise NotImplementedError

    def _check(self, published: Rehearsal) -> None:
        """That piece was chosen on the old fork, and has now run on the base."""

    def scope(self, may_share: bool = True, with_base: bool = True) -> Scope | None:
        nodes, pages = ([x.node_aggregate_id for x in each] for each in (self._nodes, self._pages))
        may_share &= self._rehearses
        return self._handle.scope_of(nodes, pages, may_share=may_share, with_base=with_base)

    def families_not_to_share(self, scope: Scope) -> set[str]:
        """What is placed anew in the draft has to know all of its siblings. And what is published
        cannot take its key along if it has come before a node that the draft has never seen."""
        if not (shared := scope.shared_parent_ids) or self.conflicts:
            return shared
        published, staying = self._split_on_base
        shown = self._transaction.graph.view(self._draft)
        found = {each.parent_id for each in staying.placed()}
        for each in published.placed():
            if each.parent_id in scope.crowded_parent_ids:
                following = next(siblings_beyond(published.view, each), None)
                if following and not shown.aggregate(following.aggregate_id):
                    found.add(each.parent_id)
        return shared & found

    @property
    def conflicts(self) -> set[int]:
        """The positions of the commands for which the draft may have to be held back."""
        is_spared = self._rehearses or self._comparison
        return {each.position for each in self._on_base.failures} if is_spared else set()

    def run(self) -> None:
        if not (self._rehearses or (self._comparison and self._has_conflicts())):
            self._run_as_in_neos()
            return
        if self._on_base.failures or not self._carry_out(*self._split_on_base):
            self.run_on_old_fork(may_catch_up=True)

    def _require_known_points(self) -> None:
        """One that has left the configuration may still have changes."""
        used = {each.point for each in (*self._on_base.played, *self._on_base.failures)}
        for each in self._selected:
            point = each.dimension_space_point
            if not (
                point is None or point in used or self._on_base.stage.model.dimensions.allows(point)
            ):
                raise errors.DimensionSpacePointNotFound(
                    f"The point {point} is not allowed, and the workspace has no changes there."
                )

    def _has_conflicts(self) -> bool:
        return bool(self._on_base.failures or self._clashes(self._on_base))

    def _run_as_in_neos(self) -> None:
        published, staying = self._split_as_in_neos()
        replay = Replay(self._transaction, self._handle.rules(self._draft, keep_order=False))
        replay.run(published, self._base.name, self._draft.name)
        self._handle.fork_anew(self._ending, **self._about)
        replay.run(staying, self._draft.name)
        replay.refuse_on_conflict()

    def run_on_old_fork(self, may_catch_up: bool) -> None:
        self._require_known_points()
        if self._on_fork is None:
            raise errors.WorkspaceRebaseFailed(
                f"{self._draft.name!r} has conflicts, and has to follow a migration or a moved "
                "point that its fork cannot take. Rebase it with `force` first."
            )
        split = self._split(self._on_fork)
        published = split.published.rebased(self._on_base.stage, self._on_base.stage.base)
        if published.failures:
            self._refuse(split.published, published)
        self._check(published)
        staying = split.staying.rebased(published.stage, published.view)
        if staying.failures or not (may_catch_up and self._carry_out(published, staying)):
            self._hold_back(published, split)

    # Rehearsing

    @cached_property
    def _on_base(self) -> Rehearsal:
        """The draft as a rebase would leave it."""
        return self._rehearse(Rehearsal, self._transaction.graph.view(self._base))

    @cached_property
    def _split_on_base(self) -> Split:
        self._require_known_points()
        return self._split(self._on_base)

    @cached_property
    def _on_fork(self) -> Rehearsal | None:
        """The draft as it is."""
        try:
            whole = self._rehearse(AsRecorded, self._handle.old_fork())
        except errors.EventCannotBeApplied:
            return None
        return None if whole.failures else whole

    def _rehearse(self, kind: type[Rehearsal], below: View) -> Rehearsal:
        handle, draft = self._handle, self._draft
        shown, commands = self._transaction.graph.view(draft), handle.commands(draft)
        whole = kind(handle.stage(draft, below), below, shown, handle.order(draft))
        whole.play_all(self._comparison.recalling(commands) if self._comparison else commands)
        return whole

    def _clashes(self, rehearsal: Rehearsal) -> Mapping[Target, Clash]:
        return self._comparison.clashes(rehearsal.played) if self._comparison else {}

    # Writing

    def _carry_out(self, published: Rehearsal, staying: Rehearsal) -> bool:
        """False, with nothing written, if what stays meets a limit or a restricted document."""
        with suppress(TakeBack), self._transaction.attempt():
            marks = self._publish(published, staying.played)
            self._handle.fork_anew(self._ending, **self._about)
            replay = Replay(self._transaction, as_rehearsed(self._handle.guard))
            replay.run(staying.played, self._draft.name, marks=marks)
            if replay.conflicts:
                raise TakeBack
            return True
        if self._handle.guard:
            self._handle.guard.start_anew()
        if self._handle.scope:
            raise TooWide
        return False

    def _hold_back(self, published: Rehearsal, split: Split) -> None:
        marks = self._publish(published, split.staying.played)
        # These bring nothing that the draft does not show already, so the guard has no say.
        replay = Replay(self._transaction, as_rehearsed(None))
        with self._handle.holding_back(self._ending, **self._about):
            replay.run(split.published.played, self._draft.name)
        replay.run(split.staying.played, self._draft.name, marks=marks)
        replay.refuse_on_conflict()

    def _publish(self, published: Rehearsal, staying: Sequence[RecordedCommand]) -> Marks:
        """Returns the marks for the edits that stay."""
        clashes = self._clashes(published)
        marks = self._comparison.marks(staying, settled=clashes) if self._comparison else {}
        self._write_to_base(published.played, as_rehearsed(self._handle.guard), clashes)
        return marks

    def _refuse(self, piece: Piece, rehearsed: Rehearsal) -> None:
        """They are met once more for real, where the guard decides what the caller may be told."""
        rules = as_drafted(piece.view, piece.own_order(), self._handle.decide)
        commands = [each.replayable() for each in piece.played]
        self._write_to_base(commands, rules, self._clashes(rehearsed))
        raise AssertionError("What fails in a rehearsal fails for real.")

    def _write_to_base(
        self, commands: Iterable[RecordedCommand], rules: Rules, clashes: Mapping[Target, Clash]
    ) -> None:
        replay = Replay(self._transaction, rules)
        replay.run(commands, self._base.name, self._draft.name)
        if self._comparison and not self._overwrites:
            replay.add_overwrites(self._comparison.conflicts(clashes))
        replay.refuse_on_conflict()


class PartialPublish(_Partial):
    _ending = e.WorkspaceWasPartiallyPublished

    def __init__(
        self, handle: WorkspaceHandle, command: c.PublishIndividualNodesFromWorkspace
    ) -> None:
        self._nodes, self._pages = command.nodes_to_publish, command.pages_to_publish
        self._selected = self._nodes + _as_nodes(self._pages)
        self._overwrites = command.overwrite
        draft, base = handle.with_base()
        if handle.ledger.run_in(draft):
            raise errors.MigrationException(
                f"{draft.name!r} holds a migration, which is published whole or not at all."
            )
        super().__init__(
            handle,
            rehearses=command.keep_order or bool(self._pages),
            compares=command.guard_overwrites,
            target_workspace_name=base.name,
            published_nodes=self._selected,
        )

    def _split(self, whole: Rehearsal) -> Split:
        return split_draft(whole, self._nodes, self._pages)

    def _split_as_in_neos(self) -> tuple[Iterable[RecordedCommand], Iterable[RecordedCommand]]:
        takes, commands = as_in_neos(self._nodes), self._handle.commands
        return filter(takes, commands(self._draft)), filterfalse(takes, commands(self._draft))

    def _check(self, published: Rehearsal) -> None:
        require_nothing_exposed(published, self._nodes, self._pages)


class PartialDiscard(_Partial):
    _ending = e.WorkspaceWasPartiallyDiscarded

    def __init__(
        self, handle: WorkspaceHandle, command: c.DiscardIndividualNodesFromWorkspace
    ) -> None:
        self._nodes, self._pages = command.nodes_to_discard, command.pages_to_discard
        self._selected = self._nodes + _as_nodes(self._pages)
        super().__init__(
            handle,
            rehearses=command.keep_order or bool(self._pages),
            compares=command.guard_overwrites,
            discarded_nodes=self._selected,
        )

    def _split(self, whole: Rehearsal) -> Split:
        staying = without_selected(whole, [*self._nodes, *self._content])
        return Split(Piece(whole, (), whole.stage.base, whole.order), staying)

    @cached_property
    def _content(self) -> list[c.NodeSelection]:
        """As the editor sees the pages, whatever the base has moved onto them since."""
        if not self._pages:
            return []
        is_apart = self._draft.is_outdated(self._base) or self._on_base.failures
        return nodes_on_pages((is_apart and self._on_fork) or self._on_base, self._pages)

    def _split_as_in_neos(self) -> tuple[Iterable[RecordedCommand], Iterable[RecordedCommand]]:
        return (), filterfalse(as_in_neos(self._nodes), self._handle.commands(self._draft))


def _as_nodes(pages: Iterable[c.PageSelection]) -> tuple[c.NodeSelection, ...]:
    return tuple(
        c.NodeSelection(node_aggregate_id=page.node_aggregate_id, dimension_space_point=point)
        for page in pages
        for point in page.dimension_space_points or (None,)
    )
