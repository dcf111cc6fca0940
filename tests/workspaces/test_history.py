"""Reading the past, and compaction."""

from datetime import timedelta

import pytest

from tests import site as s
from tests.site import EN
from treering import commands, errors


def title(graph, ws="live"):
    node = graph.subgraph(EN, ws).find_node_by_id("a")
    return node and node.properties["title"]


def age_everything_before(site, position):
    site.sql(
        "UPDATE moments SET recorded_at = recorded_at - interval '31 days' WHERE position <= %s",
        [position],
    )


def tidy(site):
    site.worker.service._tidy()
    site.command_service.service._tidy()


def test_a_read_at_a_position_or_time_answers_as_it_would_have_then(site):
    first = site.send(s.folder("a", title="one"), s.fork("draft")).position
    second = site.send(s.edit("a", title="two"), s.edit("a", title="three")).position
    site.send(s.remove("a"), commands.DeleteWorkspace(workspace_name="draft"))
    at = site.client.reads
    assert [title(at(x)) for x in (0, 1, first, second - 1, second, None)] == [
        None,
        None,
        "one",
        "one",
        "three",
        None,
    ]
    assert title(at(second), "draft") == "one"
    assert [at(p).find_workspaces()[0].status.value for p in (first, second)] == [
        "upToDate",
        "outdated",
    ]
    recorded = list(site.client.events())[second - 1][1].recorded_at
    assert (title(at(recorded)), title(at(recorded - timedelta(microseconds=1)))) == (
        "three",
        "one",
    )


def test_compaction_keeps_the_window_and_what_an_old_fork_shows(site):
    site.send(s.folder("a", title="0"))
    site.send(
        s.edit("a", title="forked"), s.fork("old"), s.fork("dropped"), s.page("gone", ws="dropped")
    )
    site.send(s.edit("a", title="1"), commands.DeleteWorkspace(workspace_name="dropped"))
    horizon = site.send(s.edit("a", title="oldest kept")).position
    site.send(s.edit("a", title="now"))
    age_everything_before(site, horizon)
    tidy(site)

    def stored(schema):
        rows = site.sql(
            f"SELECT body -> 'properties' ->> 'title' FROM {schema}.nodes "
            "WHERE aggregate <> 'root' ORDER BY valid_from"
        )
        return [each for (each,) in rows]

    assert stored("treering_default_contentgraph") == ["forked", "oldest kept", "now"]
    assert stored("treering_default__log") == ["forked", "now"]
    at = site.client.reads
    assert [title(at(horizon)), title(at()), title(at(), "old")] == ["oldest kept", "now", "forked"]
    assert len(list(site.client.history("a"))) == 5
    with pytest.raises(errors.PositionNoLongerKept, match=f"oldest position kept is {horizon}"):
        title(at(horizon - 1))


def test_the_window_holds_before_compaction_has_run(site):
    for name in "abc":
        site.send(s.folder(name, title=name))
    age_everything_before(site, 3)
    assert title(site.client.reads(at=3)) == "a"
    with pytest.raises(errors.PositionNoLongerKept, match="oldest position kept is 3"):
        title(site.client.reads(at=2))


def test_a_request_id_is_forgotten_after_a_day(site):
    site.send(s.folder("a"), request_id="old")
    site.send(s.folder("b"), request_id="recent")
    site.sql(
        "UPDATE treering_default__log.requests SET recorded_at = now() - interval '25 hours' "
        "WHERE id = 'old'"
    )
    tidy(site)
    assert [site.send(s.folder("c"), request_id=x).repeated for x in ("recent", "old")] == [
        True,
        False,
    ]
