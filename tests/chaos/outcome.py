"""Reads what the services hold when a run is over."""

from collections import Counter

from psycopg import sql

from projection_worker.schemas import serving_schema
from tests.chaos import holdings
from tests.chaos.history import Outcome
from tests.chaos.holdings import LOG_SCHEMA
from tests.chaos.referee import judge
from tests.chaos.site import FLOW_WORKSPACES, FOLLOWERS
from tests.test_random_histories import everything
from treering._server.config.configuration import load_configuration
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.stored import StoredGraph

_PROJECTIONS = ("contentGraph", "urls")
_COMMAND_GRAPH = "The command service's graph"
_NULL_IN_TOMBSTONES = {"nodes": "node_type", "placements": "origin"}


def read_log(cluster, history):
    """Also has the referee decide the requests again."""
    with cluster.log_database.connect() as connection, connection.transaction():
        ((head,),) = connection.execute(f"SELECT position FROM {LOG_SCHEMA}.head")
        log = holdings.events(connection)
        remembered = holdings.column(connection, f"SELECT id FROM {LOG_SCHEMA}.requests")
    verdicts = judge(history, log, _repository(cluster), cluster.log_database.primary.url)
    return Outcome(log, head, remembered, verdicts)


def read_the_rest(cluster, client, history):
    """The other fields of the `Outcome`. It replays the projections."""
    with cluster.log_database.connect() as log, cluster.worker_database.connect() as worker:
        # As in the services. Compiling a recursive statement takes far longer than running it.
        log.execute("SET jit = off")
        stored = StoredGraph(log, LOG_SCHEMA, client.head())
        own_graph = LocalGraph(QueryContext(stored, _repository(cluster).model))
        graph_schema = serving_schema("default", "contentGraph")
        rest = {
            "is_at_rest": True,
            "flushes": holdings.flushes(worker),
            "witnessed": [id_ for (id_,) in _rows(worker, "event_id", graph_schema, "witnessed")],
            "jobs": {each.job_id: each.status for each in client.flows.jobs()},
            "documents": {each: _documents(client, each) for each in FLOW_WORKSPACES},
            "served": _tables(worker) | {_COMMAND_GRAPH: everything(own_graph)},
        }
        # Copied, because the followers go on to hear the flushes of the replay.
        history.flushes = {name: list(history.flushes[name]) for name in FOLLOWERS}
        for name in _PROJECTIONS:
            client.replay(name)
        return rest | {"replayed": _tables(worker) | {_COMMAND_GRAPH: everything(client.graph)}}


def _repository(cluster):
    return load_configuration(cluster.config).repositories["default"]


def _documents(client, workspace):
    instances = (each.instance for each in client.flows.documents(workspace))
    rows = (each.get("Site:Item", each) for each in instances)
    return [(int(each["file"]), int(each["row"])) for each in rows]


def _tables(connection):
    """Every row of every projection, old versions too."""
    schemas = [serving_schema("default", each) for each in _PROJECTIONS]
    tables = connection.execute(
        "SELECT table_schema::text, table_name::text FROM information_schema.tables "
        "WHERE table_schema = ANY (%s) AND table_name <> 'migrations'",
        [schemas],
    ).fetchall()
    assert {schema for schema, _ in tables} == set(schemas), "There is nothing to compare."
    return {
        f"{schema}.{table}": Counter(_rows(connection, _compared(table), schema, table))
        for schema, table in tables
    }


def _compared(table):
    """A newer version outranks a tombstone, so whether that has an end depends on the batches."""
    if column := _NULL_IN_TOMBSTONES.get(table):
        tombstone = "(to_jsonb(whole) - 'valid_to')::text"
        return f"CASE WHEN {column} IS NULL THEN {tombstone} ELSE whole::text END"
    return "whole::text"


def _rows(connection, columns, schema, table):
    statement = sql.SQL("SELECT {} FROM {} AS whole")
    return connection.execute(statement.format(sql.SQL(columns), sql.Identifier(schema, table)))
