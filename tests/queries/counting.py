"""What a read costs in the worker's tables."""

from typing import NamedTuple

import psycopg

from projection_worker.schemas import serving_schema
from tests.site import EN
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.settings import PLANNER
from treering._wire.convert import to_message
from treering._wire.queries import QUERIES

# An index passes entries without returning them, so pages are counted too.
_SO_FAR = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)), sum(pg_stat_get_xact_blocks_fetched(oid))
    FROM pg_class WHERE relnamespace::regnamespace::text LIKE 'treering_default_%'"""


class Cost(NamedTuple):
    rows: int
    pages: int
    statements: int


class _Counting(StoredGraph):
    statements = 0

    def rows(self, statement, parameters):
        self.statements += 1
        return super().rows(statement, parameters)


def rows_and_pages(site, work):
    """The work gets a connection like the services', and must find something."""
    options = " ".join(f"-c {name}={value}" for name, value in PLANNER.items())
    with psycopg.connect(site.database_url, options=options, prepare_threshold=0) as connection:
        # The first time, the planner looks at the tables too.
        assert work(connection)
        before = connection.execute(_SO_FAR).fetchone()
        work(connection)
        after = connection.execute(_SO_FAR).fetchone()
    return [int(late - early) for early, late in zip(before, after, strict=True)]


def cost_of(site, read, position=None):
    model, graphs = site.configuration.repositories["default"].model, []
    position = position or site.client.head()

    def work(connection):
        graphs.append(_Counting(connection, serving_schema("default", "contentGraph"), position))
        return read(LocalGraph(QueryContext(graphs[-1], model, is_listed=True)))

    return Cost(*rows_and_pages(site, work), graphs[-1].statements)


def pages_of(site, name, size, scope=None, **fields):
    """As the ids on each, and of a reference also its name."""
    query, graph = QUERIES[name], site.client.graph
    given = {"scope": {"point": EN} | (scope or {}), "pageSize": size, **fields}
    request = to_message(given, query.request_class())
    while True:
        response = graph.peer.call(getattr(graph.stub, query.rpc.name), request)
        items = getattr(response, query.result_field.name)
        yield [(x.node.id, x.name) if hasattr(x, "node") else x.id for x in items]
        if not response.next_page_token:
            return
        request.page_token = response.next_page_token
