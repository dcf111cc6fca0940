"""Reads the services' tables directly, to know what a server holds without asking them."""

from command_service.log.event_log import schema_of
from projection_worker.schemas import WORKER_SCHEMA
from tests.chaos.history import Logged, Loss
from treering.model.cache_tags import everything_tag
from treering.model.subscriptions import Flush

LOG_SCHEMA = schema_of("default")


def events(connection):
    rows = connection.execute(
        "SELECT position, id, request_id, ends_request, extract(epoch FROM recorded_at)::float, "
        f"type, payload::text, metadata::text FROM {LOG_SCHEMA}.events ORDER BY position"
    )
    return [Logged(*row) for row in rows]


def logged_requests(connection, among):
    statement = f"SELECT request_id FROM {LOG_SCHEMA}.events WHERE request_id = ANY (%s)"
    return column(connection, statement, [among])


def flushes(connection):
    rows = connection.execute(
        "SELECT sequence, position, string_to_array(tags, ' ') "
        f"FROM {WORKER_SCHEMA}.flushes ORDER BY sequence"
    )
    everything = everything_tag("default")
    return [
        Flush(sequence=sequence, position=position, tags=(*tags,), everything=everything in tags)
        for sequence, position, tags in rows
    ]


def column(connection, statement, parameters=None):
    return {value for (value,) in connection.execute(statement, parameters)}


def read_holdings(connection):
    """By field of `Loss`, for the services that use this server."""
    schemas = column(connection, "SELECT nspname::text FROM pg_namespace")
    held = {}
    if LOG_SCHEMA in schemas:
        held["events"] = set(events(connection))
        held["jobs"] = column(connection, f"SELECT id FROM {LOG_SCHEMA}.jobs")
        plans = f"SELECT id FROM {LOG_SCHEMA}.scheduled_requests"
        held["plans"] = column(connection, plans)
        held["cancellations"] = column(connection, f"{plans} WHERE status = 'canceled'")
    if WORKER_SCHEMA in schemas:
        held["flushes"] = set(flushes(connection))
        held["queue_items"] = column(
            connection, f"SELECT number || '-' || salt FROM {WORKER_SCHEMA}.queue_items"
        )
        held["triggers"] = column(
            connection, f"SELECT request_id FROM {WORKER_SCHEMA}.queue_requests"
        )
    return held


def loss_between(primary, standby, at):
    lost = {name: held - standby[name] for name, held in primary.items()}
    lost["events"] = sorted(lost.get("events", ()))
    lost["flushes"] = sorted(lost.get("flushes", ()), key=lambda each: each.sequence)
    return Loss(at, **lost)
