"""Publishing a page."""

import pytest

from tests import site as s
from tests.site import DE, EN, FR, ids
from treering import commands, errors


def titles(site, ws="live", point=EN):
    return {
        x.id: x.properties.get("title")
        for x in s.tree(site.client.graph, point, ws)
        if x.classification == "regular"
    }


def publish_page(id_, *points):
    page = commands.PageSelection(node_aggregate_id=id_, dimension_space_points=points)
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name="draft", pages_to_publish=(page,)
    )


@pytest.mark.parametrize("document_type", ["Site:Document", "Undeclared"])
@pytest.mark.slow
def test_a_page_is_published_with_its_content_and_the_ancestors_it_needs(start, document_type):
    site, draft = start(document_type=document_type), {"ws": "draft"}
    site.send(s.page("old"), s.fork("draft"), s.edit("old", title="not needed", **draft))
    site.send(
        s.page("section", "old", **draft),
        s.disable("section", **draft),
        s.text("section-text", "section", **draft),
    )
    site.send(
        s.page("later", "section", **draft), s.page("page", "section", before="later", **draft)
    )
    site.send(s.text("text", "page", **draft), s.page("subpage", "page", **draft))
    whole = s.tree(site.client.graph, ws="draft")

    site.send(publish_page("page"))
    assert titles(site) == dict.fromkeys(["old", "section", "page", "text"])
    assert s.tree(site.client.graph)[-1].inherited_tags == ("disabled",)
    assert ids(s.tree(site.client.graph, ws="draft")) == ids(whole)

    site.send(s.remove("text", **draft), publish_page("page"))
    assert "text" not in titles(site)


def test_a_page_can_be_published_in_one_language(site):
    draft = {"ws": "draft"}
    site.send(s.page("section"), s.page("page", "section"), s.fork("draft"))
    site.send(
        s.vary("section", FR, **draft),
        s.vary("page", FR, **draft),
        s.edit("page", at=FR, title="fr", **draft),
    )
    site.send(
        s.edit("page", title="en", **draft),
        s.text("english", "page", **draft),
        s.text("french", "page", at=FR, **draft),
    )
    site.send(publish_page("page", FR))
    assert (titles(site, point=FR), titles(site)) == (
        {"section": None, "page": "fr", "french": None},
        {"section": None, "page": None},
    )
    # German falls back to English, where the new text would come online too.
    with pytest.raises(errors.SelectionIsIncomplete, match=r"'english' on the page 'page' at .*en"):
        site.send(publish_page("page", DE))
    site.send(publish_page("page", EN))
    assert titles(site) == {"section": None, "page": "en", "english": None}


DRAFT = {"ws": "draft"}


def order(site, ws="live"):
    return "".join(ids(site.client.subgraph(EN, ws).find_child_nodes("root")))


@pytest.mark.parametrize(
    ("edits", "in_live"),
    [
        ([s.page("n", before="a", **DRAFT), s.move("p", after="n", **DRAFT)], "paz"),
        ([s.page("n", **DRAFT), s.move("p", **DRAFT)], "azp"),
        (
            [
                s.page("n", before="a", **DRAFT),
                s.move("p", before="n", **DRAFT),
                s.remove("n", **DRAFT),
            ],
            "paz",
        ),
    ],
)
def test_siblings_keep_their_order_in_the_base_and_in_the_draft(site, edits, in_live):
    site.send(s.page("a"), s.page("p"), s.page("z"), s.fork("draft"), *edits)
    drafted = order(site, "draft")
    site.send(publish_page("p"))
    assert (order(site), order(site, "draft")) == (in_live, drafted)


def test_a_translation_goes_live_as_drafted_and_its_sources_edits_stay_behind(site):
    site.send(s.page("a", title="old", data=[1]), s.page("b"), s.fork("draft"))
    site.send(
        s.edit("a", title="new", data=None, **DRAFT),
        s.refer("a", "b", **DRAFT),
        s.vary("a", DE, **DRAFT),
    )
    site.send(publish_page("a", DE))
    english, german = (site.client.subgraph(point).find_node_by_id("a") for point in (EN, DE))
    assert (english.properties, english.references) == ({"title": "old", "data": [1]}, ())
    assert (german.properties, german.references[0].target) == ({"title": "new"}, "b")
    assert titles(site, "draft")["a"] == "new"


def test_a_page_inside_a_copy_comes_with_the_copy_and_an_unknown_one_is_refused(site):
    site.send(s.page("a"), s.page("b", "a"), s.fork("draft"))
    site.send(s.copy("a", "root", ids={"a": "a2", "b": "b2"}, **DRAFT), publish_page("b2"))
    assert list(titles(site)) == ["a", "b", "a2", "b2"]
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist, match="typo"):
        site.send(publish_page("typo"))
