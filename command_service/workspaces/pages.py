"""Which pages a node is part of."""

from __future__ import annotations

from command_service.workspaces.rehearsal import Rehearsal
from treering._server.graph.pages import holders, is_document
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering.model.points import Point


class Pages:
    def __init__(self, whole: Rehearsal) -> None:
        self._whole = whole
        self._model = whole.stage.model
        self._known: dict[Place, tuple[str, ...]] = {}

    def holding(self, id_: str, point: Point) -> tuple[str, ...]:
        """In the draft or in the base: content that has left a page changes that page."""
        if (place := (id_, point)) not in self._known:
            sides = self._in_draft, self._in_base
            found = (x for find in sides for x in holders(self._model, id_, point, find))
            self._known[place] = tuple(dict.fromkeys(found))
        return self._known[place]

    def closest(self, id_: str, point: Point) -> str | None:
        """The document that it is or lies on, as an editor would find it."""
        for each in self.holding(id_, point):
            aggregate = self._in_draft(each, point)
            if aggregate and self.is_document(aggregate):
                return each
        return None

    def is_document(self, aggregate: Aggregate) -> bool:
        return is_document(self._model, aggregate.node_type_name)

    def _in_draft(self, id_: str, point: Point) -> Aggregate | None:
        """Or where it was last."""
        return (
            _present(self._whole.view, id_, point)
            or self._whole.departed.get((id_, point))
            or self._in_base(id_, point)
        )

    def _in_base(self, id_: str, point: Point) -> Aggregate | None:
        return _present(self._whole.stage.base, id_, point)


def _present(view: View, id_: str, point: Point) -> Aggregate | None:
    aggregate = view.aggregate(id_)
    return aggregate if aggregate and point in aggregate.placements else None
