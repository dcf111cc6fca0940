"""What ended restricted stays withheld, whatever becomes of its id, its workspace or its rows."""

import pytest

from tests import site as s
from tests.access import reports
from tests.access.reports import report, restrict
from tests.queue.helpers import ALL_CONTENT, drain
from tests.urls import site as u
from tests.workspaces.test_history import age_everything_before, tidy
from treering import commands, errors


@pytest.fixture
def site(treering, tmp_path):
    return reports.start(treering, tmp_path)


def titles(client, ws, at=None):
    subgraph = client.reads(at).subgraph(s.EN, ws)
    found = subgraph.find_descendant_nodes("root")
    assert subgraph.count_nodes() == len(found) + 1
    return {each.id: title for each in found if (title := each.properties.get("title"))}


def secrets(client, ws, at=None):
    return {id_ for id_, title in titles(client, ws, at).items() if title == "secret"}


def compact(site):
    age_everything_before(site, site.send(s.edit("news", title="later")).position)
    tidy(site)


@pytest.mark.slow
def test_neither_a_removal_nor_a_new_node_with_the_id_uncovers_anything(site):
    clerk = site.connect_as("clerk")
    clerk.queue.subscribe("clerk", "content", *ALL_CONTENT)
    past = site.send(
        *(report(id_, {}, title="secret") for id_ in ("memo", "stray", "varied", "open")),
        u.page("annex", "memo", title="secret"),
        s.vary("varied", s.DE),
        s.fork("old"),
    ).position
    site.send(restrict("memo"), s.move("stray", "memo"), s.remove("memo"), s.remove("open"))
    site.send(restrict("varied"), s.remove("varied"))
    clerk.send(*(u.page(x, title="mine") for x in ("memo", "annex", "stray")), wait=True)

    assert secrets(clerk, "live", past) == secrets(clerk, "old") == {"open"}
    assert [titles(clerk, "live")[x] for x in ("memo", "annex", "stray")] == ["mine"] * 3
    assert {x.key for x in drain(clerk.queue, "clerk") if "secret" in x.data_json} == {"open"}
    compact(site)
    assert secrets(clerk, "old") == {"open"}
    assert len(secrets(site.connect_as("finance"), "old")) == 5
    with pytest.raises(errors.PermissionDenied):
        clerk.send(s.copy("stray", "home", ws="old"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        [s.discard("draft")],
        [commands.DeleteWorkspace(workspace_name="draft"), s.fork("draft")],
        [s.remove("memo", ws="draft"), s.publish("draft")],
    ],
    ids=["discarded", "deleted", "published"],
)
def test_a_document_that_ends_with_its_draft(site, ending):
    clerk = site.connect_as("clerk")
    made = (report(id_, {}, title="secret", ws="draft") for id_ in ("memo", "open"))
    past = site.send(*made, s.fork("nested", "draft")).position
    site.send(s.edit("news", title="newer"), s.rebase("draft"))
    site.send(restrict("memo", ws="draft"))
    site.send(*ending)
    clerk.send(u.page("memo", title="mine", ws="draft"), wait=True)

    assert secrets(clerk, "draft", past) == secrets(clerk, "nested") == {"open"}
    assert titles(clerk, "draft")["memo"] == "mine"
    compact(site)
    assert secrets(clerk, "nested") == {"open"}


@pytest.mark.slow
def test_a_message_that_is_older_than_the_history(site):
    clerk = site.connect_as("clerk")
    clerk.queue.subscribe("clerk", "content", *ALL_CONTENT)
    site.send(commands.DeleteWorkspace(workspace_name="draft"))
    site.send(report("memo", {}, title="secret"), report("open", {}, title="secret"))
    site.send(restrict("memo"))
    site.send(s.remove("memo"))
    site.send(report("memo", {}))
    compact(site)
    assert not site.sql("SELECT FROM nodes WHERE body::text ~ 'finance'")
    assert {x.key for x in drain(clerk.queue, "clerk") if "secret" in x.data_json} == {"open"}
