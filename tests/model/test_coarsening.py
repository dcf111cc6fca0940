"""Too many cache tags give way to coarser ones, as few and as little as will do."""

from tests.site import EN
from treering import limits
from treering.model.cache_tags import TagKind, WorkspaceTags, everything_tag, within_limits
from treering.model.point_tags import EDITS, TOP_LINE, mark, tags_at

LIVE = WorkspaceTags("default", "live")
AT = tags_at(LIVE.scope, EN)
PAGE = "d" + mark("Site:Page")


def line(*ids):
    return "".join(map(mark, (*ids, "home", "root"))) + TOP_LINE


def node(*ids):
    return AT.node(PAGE, line(*ids), EDITS)


def test_the_largest_family_gives_way_first():
    few = {node(f"link-{number}", "links") for number in range(10)}
    many = {node(f"item-{number}", "menu") for number in range(500)}

    assert set(within_limits({*few, *many, "Mine"})) == {
        *few,
        AT.level(1, PAGE, line("menu"), EDITS),
        "Mine",
    }


def test_nodes_without_a_common_parent_share_the_tag_of_their_level():
    tags = {node(f"page-{number}", f"section-{number}") for number in range(200)}

    assert within_limits(tags) == [AT.level(2, "d", line(), EDITS)]


def test_absent_nodes_leave_the_others_exact():
    exact = {node(f"page-{number}", "news") for number in range(3)}
    absent = {LIVE.tag(TagKind.ARRIVAL, f"gone-{number}") for number in range(200)}

    assert set(within_limits(exact | absent)) == {*exact, LIVE.tag(TagKind.ANY_PLACE)}


def test_long_tags_are_kept_within_the_bytes():
    tags = {LIVE.tag(TagKind.NODE, f"{number}" + "x" * 250) for number in range(100)}

    fitted = within_limits({*tags, everything_tag("default")})

    assert len(tags) < limits.CACHE_TAGS
    assert fitted == [LIVE.tag(TagKind.ANY_NODE), everything_tag("default")]
