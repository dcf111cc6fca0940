"""What Treering relies on in libpq and PostgreSQL, whatever their defaults have been set to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from treering._server.postgres.statements import as_json

Settings = Mapping[str, str]

# The URL may have others. With these, an address that goes silent is given up after ten seconds.
_TIMEOUTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT") or 5,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# A pooler carries these from session to session.
CARRIED = {"TimeZone": "UTC", "DateStyle": "ISO, MDY", "standard_conforming_strings": "on"}
# Answers or commits would be wrong without these. A server that is too old for one ignores it.
REQUIRED = {
    "synchronous_commit": "on",
    # Whoever has waited for a lock must see what its holder has committed.
    "default_transaction_isolation": "read committed",
    # An import or a rebuild takes as long as it takes, and heartbeats tell who is frozen.
    "statement_timeout": "0",
    "lock_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "array_nulls": "on",
    "transform_null_equals": "off",
    "gin_fuzzy_search_limit": "0",
    "exit_on_error": "off",
}
# Treering's statements are short and are written for one plan each. Planning them anew would take
# longer than running them, and a plan that scans a young table would be kept as it grows.
PLANNER = {"jit": "off", "plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
# The server keeps an idle session, and ends one whose client has gone silent.
SESSION = {
    "idle_session_timeout": "0",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
}

_DIFFERING = """
    SELECT name, value FROM json_each_text(%s::json) AS _ (name, value)
    WHERE current_setting(name, true) <> value
        -- Each other level is durable too, and says what the operator wants of standbys.
        AND (name <> 'synchronous_commit' OR current_setting(name) = 'off')
"""


def libpq_options(url: str) -> dict[str, Any]:
    given = conninfo_to_dict(url)
    return {name: value for name, value in _TIMEOUTS.items() if name not in given} | {
        "client_encoding": "UTF8",
        # After a failover, a name or a list of hosts may lead to a standby first.
        "target_session_attrs": "read-write",
    }


def differing(connection: psycopg.Connection[Any], settings: Settings) -> dict[str, str]:
    return dict(connection.execute(_DIFFERING, [as_json(settings)]).fetchall())


def apply(connection: psycopg.Connection[Any], settings: Settings, is_local: bool = False) -> None:
    statement = f"SELECT set_config(name, value, %s) FROM ({_DIFFERING}) AS differing"
    connection.execute(statement.encode(), [is_local, as_json(settings)])


def as_defaults(settings: Settings) -> str:
    """Statements for an operator."""
    return " ".join(f"ALTER ROLE CURRENT_USER SET {x} = '{settings[x]}';" for x in settings)
