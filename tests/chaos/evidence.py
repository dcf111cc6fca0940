"""Files for whoever has to find out why a run has failed."""

from contextlib import suppress

import psycopg

from treering.errors import TreeringError

_BUSY_SESSIONS = """
    SELECT application_name, state, wait_event, pg_blocking_pids(pid), pid,
        (now() - xact_start)::text, left(query, 200)
    FROM pg_stat_activity WHERE state <> 'idle'
"""


def describe_the_moment(cluster, client, path):
    """As far as the services and databases answer."""
    with path.open("w") as file:
        with suppress(TreeringError):
            print(f"The log is at {client.head()}.", *client.subscriptions(), sep="\n", file=file)
        for postgres in {cluster.log_database, cluster.worker_database}:
            with suppress(psycopg.Error), postgres.connect() as connection:
                print(postgres.name, *connection.execute(_BUSY_SESSIONS), sep="\n", file=file)


def write_out(logs, history, outcome):
    """A file for each field, with a line for each of its items."""
    for name, record in [("history", history), ("outcome", outcome)]:
        (folder := logs / name).mkdir()
        for field, value in vars(record).items():
            (folder / field).write_text("".join(f"{line}\n" for line in _lines(value)))


def _lines(value):
    if isinstance(value, dict):
        return [f"{key}: {line}" for key, each in list(value.items()) for line in _lines(each)]
    return list(value) if isinstance(value, list | set) else [value]
