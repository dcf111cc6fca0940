import pytest

from tests import site as s
from tests.urls import site as u

HOOKS = {"segments": "command_service.path_segments:UniquePathSegments"}


@pytest.fixture
def client(start):
    client = start(**u.settings(), command_hooks=HOOKS).client
    client.send(u.HOME)
    return client


def segments(client, *ids, at=s.EN):
    return [x.properties.get("uriPathSegment") for x in client.subgraph(at).find_nodes_by_ids(ids)]


def test_a_missing_segment_comes_from_title_name_or_id(client):
    client.send(
        s.page("a", "home", title="  Größe & Été: what's new?"),
        s.folder("b", "home", title="Новости"),
        s.folder("c", "home", name="by-name"),
        s.folder("d", "home", title="?!"),
        u.page("e", segment="As Given", title="Other"),
    )
    assert segments(client, "a", "b", "c", "d", "e", "home", "a-main") == [
        *("grosse-ete-whats-new", "novosti", "by-name", "d", "As Given", None, None)
    ]
    client.send(u.set_segment("e", None))
    assert segments(client, "e") == ["other"]


def test_whichever_page_comes_second_gets_a_number(client):
    client.send(u.page("a", segment="x"), s.disable("a"), u.page("created", segment="x"))
    client.send(u.page("edited"), u.set_segment("edited", "x"))
    client.send(u.page("moved", "edited", "x"), s.move("moved", "home"))
    client.send(s.copy("created", "home", ids={"created": "copied"}))
    client.send(s.create("retyped", "home", "Site:Teaser", uriPathSegment="x"))
    client.send(s.retype("retyped", "Site:Folder"))
    assert segments(client, "created", "edited", "moved", "copied", "retyped") == [
        *("x-2", "x-3", "x-4", "x-2-2", "x-5")
    ]
    client.send(s.tag("edited", tag="removed"), u.page("heir", segment="x-3"))
    client.send(s.untag("edited", tag="removed"))
    assert segments(client, "heir", "edited") == ["x-3", "x-3-2"]
    assert client.urls.find_url_conflicts() == []


def test_segments_are_unique_at_every_point_that_a_node_covers(client):
    client.send(u.page("german", segment="x", at=s.DE), u.page("english", segment="x"))
    client.send(s.vary("home", s.FR), u.page("french", segment="x-2", at=s.FR))
    client.send(s.vary("english", s.FR))
    assert segments(client, "english") == ["x-2"]
    assert segments(client, "french", "english", at=s.FR) == ["x-2", "x-2-2"]


def test_a_publish_keeps_the_segments_of_its_draft(client):
    client.send(s.fork("draft"), s.folder("late", "home", title="News", ws="draft"))
    client.send(s.folder("early", "home", title="News"), s.publish("draft", rebase=True))
    assert segments(client, "early", "late") == ["news", "news"]
    assert {each.node_aggregate_id for each in client.urls.find_url_conflicts()} == {"late"}
