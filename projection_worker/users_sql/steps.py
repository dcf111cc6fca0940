"""What each statement of users' SQL does to the transaction and the session.

Within a transaction block, only a statement at the top level can end it or touch a savepoint: the
server refuses that in a function or DO block. So the text tells all about the transaction. About
settings it gives only hints, because any function may change them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import psycopg

from projection_worker.users_sql.tokens import Tokens, statements


class SqlRefused(psycopg.ProgrammingError):
    """It has not reached the server, and fails its call even if it is caught."""


class Kind(Enum):
    ORDINARY = auto()
    SETTING = auto()
    READ_ONLY = auto()
    CONSTRAINTS = auto()
    BEGIN = auto()
    END = auto()
    SAVEPOINT = auto()
    RELEASE = auto()
    ROLLBACK_TO = auto()


class Step(NamedTuple):
    kind: Kind
    # The savepoint's, or the statement's for a message.
    name: str = ""


USE_A_BLOCK = (
    "The worker commits this call's SQL with its own. To undo the call, raise an exception; to "
    "undo a part, put it inside `with context.connection.transaction():`."
)
USE_ANOTHER_CONNECTION = "Open a connection of your own for that."

_ORDINARY = (Step(Kind.ORDINARY),)
_LONGEST_CACHED = 2_000
_DEALLOCATES_ALL = re.compile(r"\bdeallocate\s+(prepare\s+)?all\b", re.IGNORECASE)
# Other values would end the session or garble the graph's rows before the call is over.
_FIXED = {
    "client_encoding": ("utf8", "utf-8", "unicode"),
    "exit_on_error": ("off", "false", "0"),
    "idle_in_transaction_session_timeout": ("0",),
    "transaction_timeout": ("0",),
}


def steps_of(text: bytes, standard_strings: bool) -> Sequence[Step]:
    if len(text) <= _LONGEST_CACHED:
        return _cached(text, standard_strings)
    is_plain = text.lstrip()[:6].lower() in (b"select", b"insert", b"update", b"delete")
    if is_plain and b";" not in text and b"set_config" not in text.lower():
        return _ORDINARY
    return _steps(text, standard_strings)


def _steps(text: bytes, standard_strings: bool) -> Sequence[Step]:
    return tuple(map(_step, statements(text, standard_strings)))


_cached = lru_cache(maxsize=1024)(_steps)


def _step(tokens: Tokens) -> Step:
    match tokens:
        case ["commit" | "end" | "rollback" | "abort" as verb, "work" | "transaction", *rest]:
            return _step([verb, *rest])
        case ["savepoint", name]:
            return Step(Kind.SAVEPOINT, name.removeprefix('"'))
        case ["release", name] | ["release", "savepoint", name]:
            return Step(Kind.RELEASE, name.removeprefix('"'))
        case ["rollback", "to", name] | ["rollback", "to", "savepoint", name]:
            return Step(Kind.ROLLBACK_TO, name.removeprefix('"'))
        case ["savepoint" | "release", *_] | ["rollback", "to", *_]:
            raise SqlRefused("A savepoint needs one name: a word, or text in double quotes.")
        case ["begin"] | ["begin", "work" | "transaction"] | ["start", "transaction"]:
            return Step(Kind.BEGIN, "BEGIN")
        case ["commit" | "end" | "rollback" | "abort" as verb]:
            return Step(Kind.END, verb.upper())
        case ["begin" | "start" | "commit" | "end" | "rollback" | "abort", *_]:
            raise SqlRefused(f"{_shown(tokens)} is refused. {USE_A_BLOCK}")
        case ["prepare", "transaction", name, *_] if name not in ("as", "("):
            raise SqlRefused(f"PREPARE TRANSACTION is refused. {USE_A_BLOCK}")
        case ["discard" | "close", "all"] | ["deallocate", *_, "all"]:
            raise _takes_the_workers(_shown(tokens))
        case ["deallocate", *_, name] if name.removeprefix('"').startswith("_pg3_"):
            raise _takes_the_workers(f"DEALLOCATE {name}")
        case ["do", *rest] if any(map(_DEALLOCATES_ALL.search, rest)):
            raise _takes_the_workers("DEALLOCATE ALL")
        case ["set", "constraints", *_]:
            return Step(Kind.CONSTRAINTS)
        case ["set", "local" | "session", *rest] | ["set", *rest]:
            return _set(rest)
        case ["reset" | "do" | "call", *_] | ["update", "pg_settings", *_]:
            return Step(Kind.SETTING)
    calls = [tokens[at + 1 : at + 5] for at, each in enumerate(tokens) if each == "set_config"]
    for arguments in calls:
        match arguments:
            case ["(", name, ",", value] if value.startswith("'"):
                _require_allowed(name, value)
    return Step(Kind.SETTING if calls else Kind.ORDINARY)


def _set(tokens: Tokens) -> Step:
    match tokens:
        case ["transaction", "read", "only"] | ["transaction_read_only", *_]:
            return Step(Kind.READ_ONLY, "SET TRANSACTION READ ONLY")
        case ["transaction", *modes] if modes != ["read", "write"]:
            raise SqlRefused(
                f"SET {_shown(tokens)} is refused, because the worker's transaction has begun. "
                + USE_ANOTHER_CONNECTION
            )
        case ["names", value]:
            _require_allowed("client_encoding", value)
        case [name, "=" | "to", value, *_]:
            _require_allowed(name, value)
    return Step(Kind.SETTING)


def _require_allowed(name: str, value: str) -> None:
    name, value = (each.lstrip("'\"").lower() for each in (name, value))
    if name in _FIXED and value not in (*_FIXED[name], "default"):
        raise fixed_setting(name)


def fixed_setting(name: str) -> SqlRefused:
    return SqlRefused(
        f"Setting {name} to anything but {_FIXED[name][0]} is refused, because the worker uses "
        f"this session too. {USE_ANOTHER_CONNECTION}"
    )


def _takes_the_workers(statement: str) -> SqlRefused:
    return SqlRefused(
        f"{statement} is refused, because the worker keeps statements and cursors in this session "
        "too. Name the ones that you made."
    )


def _shown(tokens: Tokens) -> str:
    return " ".join(each for each in tokens[:3] if each.isalpha()).upper()
