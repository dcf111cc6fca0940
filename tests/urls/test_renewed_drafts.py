"""A draft that is renewed in place shows the URLs that its publish would give."""

import pytest

from command_service.workspaces.renewing import choosing
from tests import site as s
from tests.site import EN
from tests.urls import site as u
from tests.workspaces.desk import publish_some

pytestmark = pytest.mark.slow

PATHS = ("/en/A/new.html", "/en/B/renamed.html", "/en/C/twins.html")


def holders(client, ws):
    urls = client.urls.in_workspace(ws)
    return [urls.resolve_url(each).page.node_aggregate_id for each in PATHS]


def test_a_drafts_claims_come_after_those_that_its_base_has_made_since(start, monkeypatch):
    monkeypatch.setattr(choosing, "SHORT", 0)
    site = start(**u.settings())
    site.send(u.HOME, *(u.page(each) for each in "abc"))
    site.send(u.page("theirs", "b"), u.page("ours", "b"))
    site.send(s.fork("draft"), s.edit("home", ws="draft", title="Stays"))
    site.send(
        u.page("drafted", "a", "new", ws="draft"),
        u.set_segment("ours", "renamed", ws="draft"),
        *(u.page(each, "c", "twins", ws="draft") for each in ("first", "second")),
    )
    site.send(u.page("live", "a", "new"), u.set_segment("theirs", "renamed"))

    site.send(s.rebase("draft"))
    site.send(publish_some([("first", EN)]))

    assert sum(bool(getattr(x, "renewal", None)) for x, _ in site.client.events()) == 2
    assert holders(site.client, "draft") == ["live", "theirs", "first"]
    site.send(s.publish("draft"))
    assert holders(site.client, "live") == ["live", "theirs", "first"]
