"""A page's history."""

import pytest

from command_service.pages.chronicle import Chronicle
from command_service.pages.history import History
from tests import site as s
from tests.access import reports as r
from tests.access.rpcs import grant, token
from tests.site import DE, EN
from tests.test_cost import rows_read
from treering import commands, errors
from treering._server.graph.stored import StoredGraph


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL)
    site.worker.stop()
    site.client.send(s.ROOT)
    return site


def told(request):
    return [(x.node_aggregate_id, x.name or x.kind, x.old, x.new) for x in request.edits]


def test_it_follows_content_for_as_long_as_that_is_on_the_page(site):
    send, history = site.client.send, site.client.pages.history
    send(s.page("a", title="A"), s.page("b"), s.page("sub", "a"), s.text("late", "b", text="1"))
    send(s.text("gone", "a", text="1"), s.text("leaves", "a", text="1"), author="ada")
    send(s.edit("late", text="2"), s.edit("sub", title="Sub"))
    send(s.edit("gone", text="2"), s.edit("leaves", text="2"), s.refer("a", "b"), author="bob")
    send(s.remove("gone"), s.move("leaves", "b-main"), s.move("late", "a-main"))
    send(s.edit("leaves", text="3"))
    last = send(s.edit("late", text="3"), s.vary("a", DE), s.edit("a", at=DE, title=None))
    found = list(history("a"))
    assert list(map(told, found)) == [
        [
            ("late", "text", "2", "3"),
            ("a", "translated", EN, DE),
            ("a-main", "translated", EN, DE),
            ("a", "title", "A", None),
        ],
        [
            ("gone", "removed", None, None),
            ("leaves", "moved", "a-main", "b-main"),
            ("late", "moved", "b-main", "a-main"),
        ],
        [
            ("gone", "text", "1", "2"),
            ("leaves", "text", "1", "2"),
            ("a", "related", None, [{"target": "b"}]),
        ],
        [
            ("gone", "created", None, "Site:Text"),
            ("gone", "text", None, "1"),
            ("leaves", "created", None, "Site:Text"),
            ("leaves", "text", None, "1"),
        ],
        [
            ("a", "created", None, "Site:Page"),
            ("a", "title", None, "A"),
            ("a-main", "created", None, "Site:Area"),
        ],
    ]
    assert [each.author for each in found] == ["system", "system", "bob", "ada", "system"]
    assert found[0].position == last.position
    assert list(history("a", page_size=1)) == found
    assert list(history("unknown")) == []


def test_a_publish_names_its_publisher_and_keeps_its_editors(site):
    client = site.client
    client.send(s.page("p", title="0"), s.fork("draft"))
    client.send(s.edit("p", ws="draft", title="1"), author="ada")
    client.send(s.edit("p", ws="draft", title="2"), author="bob")
    second, first, _ = client.pages.history("p", "draft")
    sent = client.pages.publish("p", "draft", author="chief")
    published, _ = client.pages.history("p")
    assert (published.position, published.author) == (sent.position, "chief")
    assert published.published_from == "draft" and published.at > second.at
    assert [(x.author, x.at, x.old, x.new) for x in published.edits] == [
        ("ada", first.at, "0", "1"),
        ("bob", second.at, "1", "2"),
    ]


@pytest.mark.slow
def test_a_large_request_is_read_in_parts_and_told_whole(site):
    texts = [letter * 400_000 for letter in "abcd"]
    site.client.send(s.page("large"), *(s.edit("large", title=each) for each in texts))
    (request,) = site.client.pages.history("large")
    assert [each.new for each in request.edits[2:]] == texts


@pytest.mark.slow
def test_it_costs_neither_the_subpages_nor_the_earlier_edits(site):
    send = site.client.send
    send(s.page("hub"), s.text("busy", "hub"), s.text("away", "hub"), s.page("elsewhere"))
    send(s.move("away", "elsewhere-main"), *(s.folder(f"n{n}", "hub") for n in range(400)))
    send(*(s.edit("busy", text=f"{n}") for n in range(400)))
    for number in range(5):
        send(s.edit("busy", text=f"last {number}"))
    send(*(s.edit("away", text=f"{n}") for n in range(400)))

    def read(repository, transaction):
        graph = StoredGraph(transaction.connection, transaction.graph.schema, transaction.position)
        chronicle = Chronicle(graph, transaction.model, graph.workspace("live"), frozenset())
        requests, _ = History(chronicle, chronicle.spans_on("hub"), bool).page(graph.position, 3)
        assert [x.edits[0].old for x in requests] == ["last 3", "last 2", "last 1"]

    assert rows_read(site, read) < 100
    site.sql("ANALYZE")
    assert rows_read(site, read) < 100


@pytest.mark.slow
def test_it_is_kept_through_a_moved_point_and_without_a_document_type(start):
    site = start(document_type="Undeclared")
    site.send(s.page("a"), s.page("sub", "a"), s.text("x", "a", text="1"))
    site.send(commands.MoveDimensionSpacePoint(source=EN, target=s.FR))
    site.send(s.edit("x", at=s.FR, text="2"), s.edit("sub", at=s.FR, title="Sub"))
    assert told(next(site.client.pages.history("a"))) == [("x", "text", "1", "2")]


@pytest.mark.slow
def test_tokens_learn_nothing_of_restricted_documents(treering, tmp_path):
    tokens = r.TOKENS | {"website": token(grant("read"))}
    site = treering(**r.settings(tmp_path), tokens=tokens)
    site.send(s.ROOT, r.u.HOME, *(r.report(x, {}, title="open") for x in ("gone", "shut")))
    site.send(r.report("opened", title="secret"), s.page("below", "gone", title="open"))
    site.send(s.fork("draft"), s.edit("shut", ws="draft", title="mine"), author="clerk")
    site.send(s.edit("home", ws="draft", title="Home"), author="clerk")
    site.send(r.restrict("gone"), r.restrict("shut"), s.edit("shut", title="secret"))
    site.send(s.remove("gone"), s.edit("opened", flowPermissions={}), s.edit("opened", title="1"))
    site.send(s.edit("opened", title="2"))
    clerk, finance = (site.connect_as(each).pages for each in ("clerk", "finance"))
    for id_, ws in [("gone", "live"), ("below", "live"), ("shut", "live"), ("gone", "draft")]:
        assert not list(clerk.history(id_, ws)) and list(finance.history(id_, ws))
    assert list(map(told, clerk.history("opened"))) == [[("opened", "title", "1", "2")]]
    with pytest.raises(errors.PermissionDenied):
        next(site.connect_as("website").pages.history("home"))

    # Nor from a conflict, which keeps no other page from being published.
    with pytest.raises(errors.PermissionDenied) as refusal:
        clerk.publish("shut", "draft")
    assert "secret" not in repr(refusal.value.conflicts)
    clerk.publish("home", "draft")
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        site.connect_as("clerk").send(s.rebase("draft"))
    assert [x.error for x in refusal.value.conflicts] == ["PermissionDenied"]
    site.client.wait_for(site.client.head())
    assert (clerk.diff("draft"), [x.page_id for x in finance.diff("draft")]) == ([], ["shut"])
    with pytest.raises(errors.BaseValueWouldBeOverwritten, match="secret"):
        finance.publish("shut", "draft")
