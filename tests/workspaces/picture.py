"""A workspace as plain values, with what a visitor or an editor would make of it."""

from collections import defaultdict
from typing import NamedTuple

from treering import Point

EN, DE, CH, FR = POINTS = tuple(Point(language=x) for x in ("en", "de", "ch", "fr"))
DIMENSIONS = {
    "language": {
        "values": {"en": {"specializations": {"de": {"specializations": {"ch": {}}}}}, "fr": {}}
    }
}
WITH_FALLBACKS = {EN: {EN, DE, CH}, DE: {DE, CH}, CH: {CH}, FR: {FR}, None: set(POINTS)}
DOCUMENTS = ("Site:Page", "Site:Article", "Site:Folder")


class Row(NamedTuple):
    parent: str
    origin: Point
    type: str
    name: str | None
    tethered: bool
    properties: dict
    links: tuple
    tags: tuple


class Picture:
    def __init__(self, view):
        self.rows, keys = {}, defaultdict(list)
        for aggregate in view.all_aggregates():
            for point, x in aggregate.placements.items():
                node = aggregate.nodes[x.origin]
                self.rows[aggregate.id, point] = Row(
                    x.parent_id,
                    x.origin,
                    node.node_type_name,
                    x.name,
                    node.classification == "tethered",
                    node.properties,
                    node.links,
                    x.tags,
                )
                keys[x.parent_id, point].append((x.sort_key, aggregate.id))
        self.children = {family: [id_ for _, id_ in sorted(each)] for family, each in keys.items()}

    def line(self, id_, point):
        """The node and its ancestors."""
        row = self.rows.get((id_, point))
        return [id_, *self.line(row.parent, point)] if row else []

    def is_online(self, id_, point):
        tags = [self.rows[each, point].tags for each in self.line(id_, point)]
        return bool(tags) and not any({"disabled", "removed"} & set(each) for each in tags)

    def url(self, id_, point):
        if self.is_online(id_, point) and self.rows[id_, point].type in DOCUMENTS:
            line = self.line(id_, point)
            return [self.rows[x, point].properties.get("uriPathSegment", x) for x in line]
        return None

    def page(self, id_, point):
        line = self.line(id_, point)
        return next((x for x in line if self.rows[x, point].type in DOCUMENTS), None)

    def owner(self, id_, point):
        """Itself or, for a tethered node, the one that it came with."""
        return next((x for x in self.line(id_, point) if not self.rows[x, point].tethered), id_)


def assert_same(one, other):
    assert one.rows == other.rows
    assert one.children == other.children


def assert_same_order(one, other, among=lambda id_, point: True):
    for (parent, point), children in one.children.items():
        others = other.children.get((parent, point), [])
        common = {x for x in set(children) & set(others) if among(x, point)}
        assert [x for x in children if x in common] == [x for x in others if x in common]
