"""The refusal that names what else to select."""

from __future__ import annotations

from msgspec.structs import replace

from command_service.workspaces.pages import Pages
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.selection import Nodes
from treering.errors import Conflict, SelectionIsIncomplete
from treering.model.points import Point

_IN_MESSAGE = 5
# Each round of advice is tried out before it is given. Past this many, the rest comes next time.
_ROUNDS = 12


class Advice:
    def __init__(self, whole: Rehearsal, selected: Nodes, verb: str) -> None:
        self._whole = whole
        self._selected = selected
        self._verb = verb
        self._pages = Pages(whole)
        self._entries: dict[tuple[str, Point | None], Conflict] = {}
        self._rounds = 0

    def add_command(self, needed: RecordedCommand, why: str) -> None:
        if (id_ := needed.node_aggregate_id) is None:
            refusal = SelectionIsIncomplete(
                f"The selection depends on a {type(needed.command).__name__}, which is for all "
                f"nodes. {self._verb.capitalize()} the whole workspace."
            )
            refusal.conflicts = (needed.as_conflict(refusal.name, refusal.message),)
            raise refusal
        point = needed.point
        if needed.is_for_all_points:
            # Any point selects it, and all of them would select more than is needed.
            aggregate = self._whole.stage.base.aggregate(id_) or self._whole.view.aggregate(id_)
            point = aggregate.origins[-1] if aggregate else None
        self.add(id_, point, needed, why)

    def add(self, id_: str, point: Point | None, cause: RecordedCommand, why: str) -> None:
        self._selected.add(id_, point)
        conflict = cause.as_conflict(
            SelectionIsIncomplete.__name__, f"Select {self._described(id_, point)} too: {why}."
        )
        at = None if point is None else dict(point)
        self._entries.setdefault(
            (id_, point), replace(conflict, node_aggregate_id=id_, dimension_space_point=at)
        )

    def _described(self, id_: str, point: Point | None) -> str:
        if point is None:
            return repr(id_)
        page = self._pages.closest(id_, point)
        node = f"the page {id_!r}" if page == id_ else repr(id_)
        if page not in (id_, None):
            node += f" on the page {page!r}"
        return f"{node} at {point}" if point else node

    def end_round(self) -> None:
        self._rounds += 1
        if self._rounds >= _ROUNDS:
            self.refuse_if_any()

    def refuse_if_any(self) -> None:
        if not self._entries:
            return
        named = [self._described(*each) for each in list(self._entries)[:_IN_MESSAGE]]
        if more := len(self._entries) - len(named):
            named.append(f"{more:,} more")
        refusal = SelectionIsIncomplete(
            f"To {self._verb} this selection, also select {'; '.join(named)}.",
            node_aggregate_id=next(iter(self._entries))[0],
        )
        refusal.conflicts = tuple(self._entries.values())
        raise refusal
