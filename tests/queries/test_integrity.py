import pytest

from tests import site as s
from tests.site import DE, EN


def findings(site):
    found = site.client.graph.content_graph().find_integrity_violations()
    return {(each.rule, each.node_aggregate_id, each.notice) for each in found}


def test_what_valid_commands_can_cause_is_only_a_notice(site):
    site.send(s.folder("a"), s.folder("b"), s.folder("gone"), s.refer("a", "gone"))
    assert findings(site) == set()
    site.send(s.move("a", "b", strategy="scatter"), s.remove("b"), s.remove("gone"))
    assert findings(site) == {("coversOrigin", "a", True), ("referenceTarget", "a", True)}
    assert site.client.subgraph(DE).find_node_by_id("a").origin == EN


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (
            "INSERT INTO placements SELECT stream, aggregate, point, valid_from, valid_to, origin,"
            " parent, name, sort_key, tags FROM placements WHERE aggregate = 'b'",
            {("placedOnce", "b")},
        ),
        (
            "UPDATE placements SET parent = 'x' WHERE aggregate = 'b'",
            {("parent", "b"), ("reachesRoot", "b")},
        ),
        ("UPDATE placements SET parent = 'b' WHERE aggregate = 'b'", {("reachesRoot", "b")}),
        (
            "UPDATE placements SET sort_key = '8' WHERE parent = 'root'",
            {("distinctPositions", "b")},
        ),
        ("UPDATE placements SET name = NULL", {("tetheredIsNamed", "a-main")}),
        (
            "UPDATE nodes SET body = replace(body::text, 'Folder', 'X')::json "
            "WHERE origin LIKE '%de%'",
            {("uniformAggregate", "b")},
        ),
    ],
    ids=range(6),
)
def test_damage_is_reported(site, damage, expected):
    site.send(s.page("a"), s.folder("b"), s.vary("b", DE))
    site.sql(damage)
    assert findings(site) == {(*each, False) for each in expected}
