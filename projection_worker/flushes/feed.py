"""One repository's flushes, numbered without gaps unless the database was restored."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import psycopg
import structlog
from psycopg.errors import ObjectNotInPrerequisiteState

from treering import limits
from treering.errors import InvalidArgumentException
from treering.model.cache_tags import everything_tag
from treering.model.subscriptions import Flush
from treering.postgres.connections import Connection
from treering.postgres.statements import Statements, as_json
from treering.telemetry import tracing

_SQL = Statements(__package__, "feed.sql")
_TAGS_PER_FLUSH = 1_000
_VALID_TAG = re.compile(r"[A-Za-z0-9_.:/%-]{1,300}")
_log = structlog.get_logger()


def require_valid_tags(tags: Iterable[str]) -> None:
    """Tags end up in HTTP headers, separated by spaces or commas."""
    for tag in tags:
        if not _VALID_TAG.fullmatch(tag):
            raise InvalidArgumentException(
                f"{tag!r:.80} is no cache tag: use up to 300 letters, digits and _.:/%-."
            )


class FlushPage(NamedTuple):
    flushes: list[Flush]
    is_last: bool


class FlushFeed:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._repository = repository
        self._scope = {"repository": repository}

    def set_up(self, fingerprint: str) -> bool:
        """Whether cached answers rest on another configuration, or on what a restore has undone.

        In a transaction, in which the caller then flushes everything.
        """
        parameters = self._scope | {"fingerprint": fingerprint}
        self._connection.execute(_SQL("set_up"), parameters)
        was_restored = self._recover_from_restore()
        changed = self._connection.execute(_SQL("change_fingerprint"), parameters)
        return was_restored or changed.rowcount > 0

    def _recover_from_restore(self) -> bool:
        """Clients hold sequences that the backup lacks. Used again, they would hide flushes."""
        lineage = self._lineage()
        ((stored,),) = self._connection.execute(_SQL("lock_lineage"), self._scope)
        self._connection.execute(_SQL("set_lineage"), self._scope | {"lineage": lineage})
        if stored in (None, lineage):
            return False
        _log.warning("the database was restored or moved; flushing everything", **self._scope)
        self._connection.execute(_SQL("skip_lost_sequences"), self._scope)
        return True

    def _lineage(self) -> str:
        ((lineage,),) = self._connection.execute(_SQL("table_id"))
        # A hosted server may keep these to itself.
        withheld = (
            psycopg.ProgrammingError,
            psycopg.NotSupportedError,
            ObjectNotInPrerequisiteState,
        )
        with suppress(*withheld), self._connection.transaction():
            ((server,),) = self._connection.execute(_SQL("server_and_timeline"))
            return f"{server}/{lineage}"
        return str(lineage)

    def publish(
        self,
        flushes: Iterable[tuple[int, Collection[str]]],
        traceparent_at: Callable[[int], str | None] = lambda _: tracing.current.get(),
    ) -> int:
        """Each is a log position with its tags. Returns the last one's sequence."""
        rows = [
            (position, " ".join(tags[start : start + _TAGS_PER_FLUSH]), traceparent_at(position))
            for position, tags in ((position, sorted(tags)) for position, tags in flushes)
            for start in range(0, len(tags), _TAGS_PER_FLUSH)
        ]
        parameters = self._scope | {"count": len(rows), "flushes": as_json(rows)}
        return int(self._connection.execute(_SQL("publish"), parameters).fetchall()[0][0])

    def publish_everything(self, position: int) -> int:
        return self.publish([(position, [everything_tag(self._repository)])])

    def announce(self, notification: dict[str, str]) -> None:
        """Wake the other replicas' streams, for a flush that no batch's commit announces."""
        self._connection.execute(_SQL("announce"), notification)

    def _head(self) -> tuple[int, ...]:
        return self._connection.execute(_SQL("head"), [self._repository]).fetchall()[0]

    def last_sequence(self) -> int:
        return self._head()[0]

    def sequence_before_position(self, position: int) -> int:
        """Where to start for the flushes above a log position; -1 if some are no longer kept."""
        parameters = self._scope | {"position": position}
        last = self.last_sequence()
        found = self._connection.execute(_SQL("before_first_above"), parameters).fetchall()[0][0]
        if position < self._head()[1]:
            return -1
        return last if found is None else int(found)

    def after(self, sequence: int) -> FlushPage | None:
        """None if the reader has missed some, or comes from another database."""
        rows = self._connection.execute(
            _SQL("flushes_after"), self._scope | {"after": sequence}
        ).fetchall()
        last, dropped, first, *_ = rows[0]
        if first != sequence + 1:
            return FlushPage([], is_last=True) if dropped <= sequence <= last else None
        everything = everything_tag(self._repository)
        flushes = [
            Flush(
                sequence=number,
                position=position,
                tags=tags,
                everything=everything in tags,
                traceparent=parent,
            )
            for *_, number, position, text, parent in rows
            for tags in [tuple(text.split())]
        ]
        return FlushPage(flushes, is_last=flushes[-1].sequence == last)

    def drop_old(self, lifetime: timedelta = limits.FLUSH_LIFETIME) -> Iterator[None]:
        parameters = self._scope | {"lifetime": lifetime}
        while self._connection.execute(_SQL("drop_old"), parameters).rowcount:
            yield
