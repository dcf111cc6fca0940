"""One repository's flushes, numbered without gaps for as long as its database runs."""

from __future__ import annotations

import string
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

import structlog

from treering import limits
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering._server.telemetry import tracing
from treering.errors import InvalidArgumentException
from treering.model.cache_tags import everything_tag
from treering.model.subscriptions import Flush

_SQL = Statements(__package__, "flush_feed.sql")
_TAGS_PER_FLUSH = 1_000
_TAG_CHARACTERS = f"{string.ascii_letters}{string.digits}_.:/%-".encode()
_TAG_LENGTH = 300
_log = structlog.get_logger()


def require_valid_tags(tags: Collection[str]) -> None:
    """Tags end up in HTTP headers, separated by spaces or commas."""
    if not _are_valid(tags):
        tag = next(each for each in tags if not _are_valid([each]))
        raise InvalidArgumentException(
            f"{tag!r:.80} is no cache tag: use up to {_TAG_LENGTH} letters, digits and _.:/%-."
        )


def _are_valid(tags: Collection[str]) -> bool:
    """Each request of a catch-up comes here, and this takes a third of a pattern's time."""
    others = "".join(tags).encode(errors="replace").translate(None, _TAG_CHARACTERS)
    return not others and "" not in tags and max(map(len, tags), default=0) <= _TAG_LENGTH


class FlushPage(NamedTuple):
    flushes: list[Flush]
    is_last: bool


class FlushFeed:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._repository = repository
        self._scope = {"repository": repository}
        self._everything = everything_tag(repository)

    def set_up(self, fingerprint: str) -> None:
        with self._connection.transaction():
            self._connection.execute(_SQL("set_up"), self._scope | {"fingerprint": fingerprint})
            self._connection.execute(_SQL("set_first_lineage"), self._scope)
            self._begin_anew()

    def note_configurations(self, fingerprints: Collection[str]) -> bool:
        """Those of the living replicas. If they have changed, it flushes everything and says so."""
        parameters = self._scope | {"fingerprints": " ".join(sorted(fingerprints))}
        with self._connection.transaction():
            changed = self._connection.execute(_SQL("change_fingerprints"), parameters)
            if changed.rowcount:
                self.publish_everything()
        return changed.rowcount > 0

    def _begin_anew(self) -> None:
        """On another server, or the same one started again, the database may have lost its end.

        Caches then hold lost content, and clients hold sequences that would hide new flushes.
        """
        with self._connection.transaction():
            if self._connection.execute(_SQL("skip_lost_sequences"), self._scope).rowcount:
                _log.info("the database was restarted or moved; flushing everything", **self._scope)
                self.publish_everything()

    def publish(
        self,
        flushes: Iterable[tuple[int, Collection[str]]],
        traceparent_at: Callable[[int], str | None] = lambda _: tracing.current.get(),
        are_caused: bool = False,
    ) -> int:
        """Each is a log position with its tags. Returns the last one's sequence.

        `are_caused` says that the requests at those positions have led to them.
        """
        rows = [
            (position, " ".join(tags[start : start + _TAGS_PER_FLUSH]), traceparent_at(position))
            for position, tags in ((position, sorted(tags)) for position, tags in flushes)
            for start in range(0, len(tags), _TAGS_PER_FLUSH)
        ]
        values = {
            "count": len(rows),
            "flushes": as_json([(position, parent) for position, _, parent in rows]),
            # Apart, because the server is slow to read long texts out of JSON.
            "tags": "\n".join([tags for _, tags, _ in rows]),
            "everything": self._everything,
            "are_caused": are_caused,
        }
        if not (row := self._connection.execute(_SQL("publish"), self._scope | values).fetchone()):
            self._begin_anew()
            (row,) = self._connection.execute(_SQL("publish"), self._scope | values)
        return int(row[0])

    def publish_everything(self) -> int:
        return self.publish([(self.readable_position(), [self._everything])])

    def readable_position(self) -> int:
        ((position,),) = self._connection.execute(_SQL("readable_position"), self._scope)
        return int(position)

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
        is_same_lineage, last, dropped, first, *_ = rows[0]
        if not is_same_lineage:
            self._begin_anew()
            return self.after(sequence)
        if first != sequence + 1:
            return FlushPage([], is_last=True) if dropped <= sequence <= last else None
        flushes = [
            Flush(
                sequence=number,
                position=position,
                tags=tags,
                everything=self._everything in tags,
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
