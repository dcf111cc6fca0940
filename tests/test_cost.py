"""Promise 8, counted in the rows that PostgreSQL looks at, with and without statistics."""

from dataclasses import replace
from functools import partial

import pytest

from command_service.erasure.documents import Columns
from command_service.erasure.events import StoredEvents
from command_service.erasure.survey import Survey
from command_service.writing.requests import Accepted, Request
from tests import site as s
from tests.site import EN, FR, MODEL
from treering import NodeFilter, commands, errors, events
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.records import Layer
from treering._server.graph.stored import StoredGraph
from treering.hooks.command import Caller
from treering.model.commands import validated
from treering.model.node_type_declarations import build_node_types

ROWS_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('treering_default__log', 'treering_default__past')"""
# The site has 3,000 nodes, and one parent has 1,500 children.
FEW = 300


@pytest.fixture(scope="module", params=["young", "analyzed"])
def site(shared, request):
    site = shared(**MODEL)
    site.worker.stop()
    # The worker's reads go through such views.
    site.sql("SELECT treering_worker.complete_views('views', 'treering_default__log')")
    site.client.send(s.ROOT, s.page("hub"), s.folder("other"), s.vary("hub", FR))
    for start in (0, 500, 1000):
        site.client.send(
            *(
                s.page(f"n{n}", "hub", name=f"n{n}", title=f"n{n}")
                for n in range(start, start + 500)
            )
        )
    site.client.send(*(s.tag(f"n{n}", tag="members") for n in range(1000, 1500)))
    site.client.send(*(s.edit("n8", rank=n) for n in range(500)))
    site.client.send(
        s.tag("n1200", tag="new"),
        s.tag("n20", tag="new"),
        s.refer("n1", "n2"),
        s.fork("draft"),
        s.edit("n3", ws="draft", title="x"),
        s.fork("nested", "draft"),
    )
    if request.param == "analyzed":
        site.sql("ANALYZE")
    return site


def rows_read(site, work):
    """With an empty cache, in the writer's transaction, which is then taken back."""
    repository, counts = site.command_service.service.repositories["default"], []

    def run(transaction):
        transaction.graph.forget()
        counts.append(transaction.connection.execute(ROWS_READ).fetchone()[0])
        work(repository, transaction)
        transaction.write_pending()
        counts.append(transaction.connection.execute(ROWS_READ).fetchone()[0])
        return []

    (outcome,) = repository.writer.submit([Request(run, dry_run=True)]).result()
    assert isinstance(outcome, Accepted), outcome
    return counts[1] - counts[0]


@pytest.mark.parametrize(
    "command",
    [
        s.page("new", "hub", name="new"),
        s.page("new", "hub", before="n700", ws="nested"),
        s.edit("n700", title="x"),
        s.disable("hub"),
        s.move("hub", before="other"),
        s.move("n700", "other"),
        s.move("n700", after="n5"),
        s.rename("n700", "renamed"),
        s.retype("n700", "Site:Article"),
        s.remove("n700"),
        s.copy("n700", "hub"),
        s.fork("new"),
        s.publish("draft"),
        s.rebase("draft"),
        commands.PublishIndividualNodesFromWorkspace(
            workspace_name="draft",
            pages_to_publish=(commands.PageSelection(node_aggregate_id="n3"),),
        ),
    ],
    ids=lambda command: type(command).__name__,
)
def test_promise_8_a_command_reads_few_rows(site, command):
    def handle(repository, transaction):
        unchanged = commands.UnchangedSince(
            node_aggregate_ids=("n9",), position=transaction.position
        )
        repository.handler.handle(
            transaction, Caller(author="editor"), [validated(command)], [unchanged]
        )

    assert 0 < rows_read(site, handle) < FEW


@pytest.mark.parametrize("change", [s.edit("n8", rank=0), s.remove("n700"), s.move("n700")])
@pytest.mark.parametrize("undoes", [False, True])
def test_promise_8_going_back_reads_few_rows(site, change, undoes):
    def go_back(repository, transaction):
        def handle(command):
            repository.handler.handle(transaction, Caller(author="editor"), [validated(command)])
            transaction.end_request()
            return transaction.position

        before = transaction.position
        restore = commands.RestoreNodes(node_aggregate_id=change.node_aggregate_id, position=before)
        undo = commands.UndoRequests(positions=(handle(change),))
        assert handle(undo if undoes else restore) > undo.positions[0]

    site.command_service.service._tidy()
    assert 0 < rows_read(site, go_back) < 3 * FEW


@pytest.mark.parametrize("schema", ["treering_default__log", "views"])
@pytest.mark.parametrize("workspace", ["live", "nested"])
@pytest.mark.parametrize(
    "query",
    [
        lambda x: x.find_node_by_path("hub", "n700/main"),
        lambda x: x.find_descendant_nodes("root", NodeFilter(property_value="title = 'n300'")),
        lambda x: x.find_child_nodes("hub", NodeFilter(limit=10)),
        lambda x: x.find_preceding_sibling_nodes("n1000", NodeFilter(limit=1)),
        lambda x: x.find_subtree("n400"),
        lambda x: x.find_back_references("n2"),
        lambda x: x.find_descendant_nodes("root", NodeFilter(property_value="title = 'n8'")),
    ],
    ids=["path", "property", "children", "siblings", "subtree", "references", "often edited"],
)
def test_promise_8_a_query_reads_few_rows(site, query, workspace, schema):
    def ask(repository, transaction):
        stored = StoredGraph(transaction.connection, schema, transaction.position)
        assert query(LocalGraph(QueryContext(stored, transaction.model)).subgraph(EN, workspace))

    assert 0 < rows_read(site, ask) < FEW


@pytest.mark.parametrize("schema", ["treering_default__log", "views"])
@pytest.mark.parametrize(
    "query",
    [
        lambda x: x.find_node_aggregates_by_ids(["n1", "n900"]),
        lambda x: s.ids(x.find_node_aggregates_tagged_by("new")) == ["n1200", "n20"],
        lambda x: x.find_ancestor_node_aggregate_ids("n900-main"),
        lambda x: x.get_covered_dimensions_tagged_by("n20-main", "new"),
    ],
    ids=["ids", "tagged", "ancestors", "points"],
)
def test_promise_8_a_query_for_aggregates_reads_few_rows(site, query, schema):
    def ask(repository, transaction):
        stored = StoredGraph(transaction.connection, schema, transaction.position)
        assert query(LocalGraph(QueryContext(stored, transaction.model)).content_graph("nested"))

    assert 0 < rows_read(site, ask) < FEW


def test_promise_8_telling_a_retired_name_from_a_misspelt_one_reads_few_rows(site):
    """Half of the site has a type and a property that this model has renamed."""
    types = build_node_types([("new", {"Site:Pages": {"properties": {"titles": {}}}})])

    def ask(repository, transaction):
        model = replace(transaction.model, node_types=types)
        graph = LocalGraph(QueryContext(transaction.graph.as_of(transaction.position), model))
        children = partial(graph.subgraph(EN, "nested").find_child_nodes, "other")
        assert children(NodeFilter(node_types="Site:Page", property_value="title = 'x'")) == []
        for each in (NodeFilter(node_types="Site:Pgaes"), NodeFilter(property_value="titls = 1")):
            with pytest.raises(errors.InvalidInput, match="Did you mean"):
                children(each)

    assert 0 < rows_read(site, ask) < FEW


def test_a_page_of_a_long_scan_reads_little_more_than_it_returns(site):
    def scan(repository, transaction):
        view = transaction.graph.as_of(transaction.position).view(
            transaction.graph.workspace("live")
        )
        assert next(view.all_aggregates())

    def export(repository, transaction):
        assert transaction.log().stream_page(Layer(0, transaction.position), after=0)

    assert rows_read(site, scan) < 2_500
    assert rows_read(site, export) < 1_100


def test_promise_8_a_variant_does_not_look_at_all_later_siblings(site):
    def handle(repository, transaction):
        repository.handler.handle(transaction, Caller(author="editor"), [s.vary("n5", FR)])

    assert rows_read(site, handle) < 1_000


def test_promise_8_translating_a_long_list_in_order_is_linear(site):
    def translate(count):
        variants = [s.vary(f"n{n}", FR) for n in (1_499, *range(count))]
        return lambda repository, transaction: repository.handler.handle(
            transaction, Caller(author="editor"), variants
        )

    assert rows_read(site, translate(240)) < 4 * rows_read(site, translate(60))


def test_appending_between_removals_writes_nothing_early(site):
    def handle(repository, transaction):
        def send(command):
            repository.handler.handle(transaction, Caller(author="editor"), [command])

        send(s.folder("first", "hub"))
        written = transaction.graph.mark().written
        for number in range(5):
            send(s.remove(f"n{number + 10}"))
            send(s.folder(f"new{number}", "hub"))
        assert transaction.graph.mark().written == written

    rows_read(site, handle)


def test_promise_8_erasing_a_node_reads_few_rows(site):
    def erase(_, transaction):
        transaction.write_pending()
        survey, stored = Survey(Columns(())), StoredEvents(transaction.connection, "default")
        survey.add(["n3"], frozenset())
        survey.advance(stored, transaction.bookmark)
        (trail,) = survey.due()
        survey.texts(stored, [trail])
        stored.rewrite([x for x in stored.at(trail.unwritten) if x.erase(trail.as_erased())])
        transaction.append(events.ValuesWereErased(nodes=(trail.as_erased(),), reason=""), {}, None)

    assert rows_read(site, erase) < FEW
