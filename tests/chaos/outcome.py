"""Reads what the services hold once a run has come to rest."""

from collections import Counter

from psycopg import sql

from command_service.log.event_log import schema_of
from projection_worker.schemas import serving_schema
from tests.chaos.history import Logged, Outcome
from tests.test_random_histories import everything
from treering.graph.queries.graph import LocalGraph
from treering.graph.queries.reading import Reading
from treering.graph.stored import StoredGraph

_PROJECTIONS = ("contentGraph", "urls")
_COMMAND_GRAPH = "The command service's graph"
_NULL_IN_TOMBSTONES = {"nodes": "node_type", "placements": "origin"}


def read_outcome(client, connection, model):
    head = client.head()
    log = _rows(connection, "position, request_id, ends_request", schema_of("default"), "events")
    flushes = list(client.flushes(after_sequence=0, follow=False))
    witnessed = _rows(
        connection, "position", serving_schema("default", "contentGraph"), "witnessed"
    )
    own_graph = LocalGraph(Reading(StoredGraph(connection, schema_of("default"), head), model))
    served = _tables(connection) | {_COMMAND_GRAPH: everything(own_graph)}
    return Outcome(
        log=sorted(map(Logged._make, log)),
        head=head,
        flushes=flushes,
        witnessed=[position for (position,) in witnessed],
        served=served,
        replayed={},
    )


def replay(client, connection):
    for name in _PROJECTIONS:
        client.replay(name)
    return _tables(connection) | {_COMMAND_GRAPH: everything(client.graph)}


def _tables(connection):
    """Every row of every projection, old versions too."""
    schemas = [serving_schema("default", each) for each in _PROJECTIONS]
    tables = connection.execute(
        "SELECT schemaname, tablename FROM pg_tables "
        "WHERE schemaname = ANY (%s) AND tablename <> 'migrations'",
        [schemas],
    ).fetchall()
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
