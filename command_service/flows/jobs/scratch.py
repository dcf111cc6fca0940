"""What a job keeps in PostgreSQL while it runs, so that its memory stays bounded."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import msgspec

from command_service.flows.documents.stored import BATCH_BYTES, Borrow
from command_service.flows.jobs.lease import Lease
from command_service.flows.jobs.store import JobStore
from treering._server.postgres.statements import as_json
from treering.limits import MIB

_ROWS_AT_ONCE = 2_000


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    """One input of a step: a stored document's URI, or a file's record."""

    uri: str
    number: int = 0
    file: str = ""
    line: int = 0
    # For a document that is to be retired, the URI of its record.
    record: Any = None
    error: str = ""
    # Of a stored document, as JSON.
    size: int = 0


class Claim(msgspec.Struct, frozen=True, array_like=True):
    """That an item of a step has written a URI."""

    item: int
    # Of the values.
    digest: str
    # The item's file, or else its URI.
    source: str
    line: int


def _digest(scope: object, key: str) -> str:
    text = f"{scope} {key}".encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=16).hexdigest()


class Scratch:
    def __init__(self, borrow: Borrow, repository: str, job_id: str, plan: int) -> None:
        self.job_id = job_id
        self.plan = plan
        self._borrow = borrow
        self._repository = repository

    @contextmanager
    def store(self) -> Iterator[JobStore]:
        with self._borrow() as connection:
            yield JobStore(connection, self._repository)

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        with self.store() as store:
            return store.run(statement, job=self.job_id, **parameters).fetchall()

    def _look_up(self, statement: str, scope: object, keys: Iterable[str]) -> list[tuple[str, Any]]:
        if not (asked := list(set(keys))):
            return []
        digests = as_json([_digest(scope, each) for each in asked])
        return [(asked[index], found) for index, found in self._rows(statement, keys=digests)]

    def file_names(self) -> list[str]:
        return list(self._rows("file_names")[0][0])

    def open_file(self, number: int) -> IO[bytes]:
        def piece(index: int) -> bytes:
            rows = self._rows("piece", file=number, piece=index)
            return rows[0][0] if rows else b""

        return io.BufferedReader(_Pieces(piece))

    def items(self, after: int, until: int, limit: int) -> list[tuple[int, Item]]:
        """With their turns. Of large records, fewer than the limit."""
        bounds = {"after": after, "until": until, "limit": limit, "bytes": BATCH_BYTES}
        rows = self._rows("items", plan=self.plan, **bounds)
        return [(turn, msgspec.json.decode(body, type=Item)) for turn, body in rows]

    def bodies(self, keys: Iterable[str]) -> list[tuple[str, str]]:
        """Each key with the JSON of each entry that the plan has for it."""
        return self._look_up("key_bodies", self.plan, keys)

    def located(self, items: dict[int, Item], load_plans: Iterable[int]) -> dict[int, Item]:
        """With the file and line from which this job has loaded each, if it has."""
        uris = [each.uri for each in items.values() if not each.file]
        places: dict[str, tuple[str, int]] = {}
        for plan in load_plans:
            rows = self._look_up("key_bodies", plan, uris)
            places |= {uri: msgspec.json.decode(body) for uri, body in rows}
            places |= {uri: (x.source, x.line) for uri, x in self.claims(uris, plan).items()}
        return {
            number: msgspec.structs.replace(item, file=place[0], line=place[1])
            if (place := places.get(item.uri))
            else item
            for number, item in items.items()
        }

    def last_items(self, keys: Iterable[str], plan: int = 0) -> dict[str, int]:
        return dict(self._look_up("last_items", plan or self.plan, keys))

    def claims(self, uris: Iterable[str], plan: int = 0) -> dict[str, Claim]:
        """That of the first item, for each URI that has one."""
        rows = self._look_up("key_bodies", f"claim {plan or self.plan}", uris)
        return {uri: msgspec.json.decode(body, type=Claim) for uri, body in reversed(rows)}

    def claim(self, store: JobStore, claims: Mapping[str, Claim]) -> None:
        """In the transaction of the batch."""
        scope = f"claim {self.plan}"
        rows = [(self.job_id, _digest(scope, uri), x.item, as_json(x)) for uri, x in claims.items()]
        store.copy("copy_keys", rows)

    def marked(self, scope: object, keys: Iterable[str]) -> set[str]:
        return {key for key, _ in self._look_up("marked", scope, keys)}

    def mark(self, store: JobStore, marks: Iterable[tuple[object, str]]) -> int:
        """In the transaction of the batch. Returns how many are new."""
        keys = as_json([_digest(*each) for each in marks])
        return store.run("add_marks", job=self.job_id, keys=keys).rowcount

    def defer(self, store: JobStore, turn: int, later: int) -> None:
        store.run("defer_item", job=self.job_id, plan=self.plan, turn=turn, later=later)


class Collector:
    """Writes a plan's items and keys in bulk."""

    def __init__(self, scratch: Scratch, lease: Lease) -> None:
        self.count = 0
        self.check = lease.check
        self._lease = lease
        self._scratch = scratch
        self._items: list[tuple[Any, ...]] = []
        self._keys: list[tuple[Any, ...]] = []
        self._bytes = 0

    def add(self, item: Item) -> int:
        self.count += 1
        body = as_json(msgspec.structs.replace(item, number=self.count))
        self._append(self._items, self._scratch.plan, self.count, body)
        return self.count

    def index(self, key: str, item: int, body: Any = None) -> None:
        self._append(self._keys, _digest(self._scratch.plan, key), item, as_json(body))

    def _append(self, rows: list[tuple[Any, ...]], key: object, number: int, body: str) -> None:
        rows.append((self._scratch.job_id, key, number, body))
        self._bytes += len(body)
        if len(rows) >= _ROWS_AT_ONCE or self._bytes > 4 * MIB:
            self.save()

    def save(self) -> None:
        def write(store: JobStore) -> None:
            store.copy("copy_items", self._items)
            store.copy("copy_keys", self._keys)

        self._lease.write_scratch(write)
        self._items, self._keys, self._bytes = [], [], 0


class _Pieces(io.RawIOBase):
    def __init__(self, piece: Callable[[int], bytes]) -> None:
        self._piece = piece
        self._fetched = 0
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(self._piece(self._fetched))
        self._fetched += 1
        return self._current.readinto(buffer)
