"""Rows of the graph that recent reads have fetched, and how long each of them holds.

The pages of a site share most of their rows: those of the menu, and of the ancestors of every link.
A row is kept with the position at which it was read. Each read looks up the newest position in the
database, and then which aggregates have changed since the memory last looked. A row holds at
another position unless its aggregate has changed after the earlier of the two. So it does not
matter which replica has written, and readers at different positions need no lock.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any

import msgspec

from projection_worker.content_graph.snapshot import Snapshot
from treering import limits
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.stored import decode_workspace
from treering._server.postgres.statements import Statements
from treering.model.bookmarks import Bookmark

_SQL = Statements(__package__, "memory.sql")
_decode_changes = msgspec.json.Decoder(list[tuple[str, bool, str | None, int]]).decode

_BYTES = 32 * limits.MIB
# Roughly what a placement takes, or any other entry with its key.
ENTRY_BYTES = 600
# Past these, it is cheaper to begin anew.
_MOST_CHANGES = 2_000


class Memory:
    """Of one workspace with the same layers, from one position on."""

    def __init__(self, workspace: WorkspaceRecord, bookmark: Bookmark) -> None:
        self.workspace = workspace
        self.since = bookmark.position
        # Changes are known up to here.
        self.bookmark = bookmark
        self.size = 0
        # Each with the position at which it was read.
        self.rows: dict[Hashable, tuple[int, Any]] = {}
        # By id, the last position at which it changed in any way; its place did; a child's place.
        self.changed: dict[str, int] = {}
        self.moved: dict[str, int] = {}
        self.children_moved: dict[str, int] = {}
        self._lock = threading.Lock()

    def keep(self, key: Hashable, position: int, row: object, size: int) -> None:
        if self.size < _BYTES:
            self.size += size
            self.rows[key] = position, row

    def catch_up(self, snapshot: Snapshot) -> bool:
        """False if it is of no use there: the history or the layers are others, or much is new."""
        known, latest, old = self.bookmark, snapshot.latest, self.workspace
        if known == latest:
            return True
        span = {"after": known.position, "until": latest.position, "limit": _MOST_CHANGES}
        stamp, body, listed = snapshot.graph.connection.execute(
            _SQL("changes", snapshot.graph.schema), span | {"stream": old.stream, "name": old.name}
        ).fetchall()[0]
        changes, new = _decode_changes(listed), body and decode_workspace(body)
        if stamp != known.stamp or len(changes) == _MOST_CHANGES:
            return False
        if not new or (new.stream, new.inherited) != (old.stream, old.inherited):
            return False
        with self._lock:
            if is_first := self.bookmark == known:
                self._note(changes)
                self.bookmark = max(known, latest)
        return is_first or self.catch_up(snapshot)

    def _note(self, changes: list[tuple[str, bool, str | None, int]]) -> None:
        count = len(self.changed)
        for id_, is_place, parent_id, position in sorted(changes, key=lambda each: each[3]):
            self.changed[id_] = position
            if is_place:
                self.moved[id_] = position
            if parent_id is not None:
                self.children_moved[parent_id] = position
        self.size += ENTRY_BYTES * (len(self.changed) - count)


class Memories:
    """Of one subscription. When they are full, they begin anew."""

    def __init__(self) -> None:
        self._of_edition: tuple[object, dict[str, Memory]] = None, {}

    def at(self, snapshot: Snapshot, workspace_name: str) -> Memory | None:
        """One that holds at the snapshot's position. None if there is no such workspace."""
        edition, memories = self._of_edition
        if edition != snapshot.edition or sum(x.size for x in [*memories.values()]) >= _BYTES:
            self._of_edition = snapshot.edition, (memories := {})
        memory = memories.get(workspace_name)
        if memory and snapshot.position >= memory.since:
            if memory.catch_up(snapshot):
                return memory
            memories.pop(workspace_name, None)
        if (workspace := snapshot.graph.workspace(workspace_name)) is None:
            return None
        memory = Memory(workspace, snapshot.bookmark)
        # That of the past lasts for one read.
        if not snapshot.is_past:
            memories[workspace_name] = memory
        return memory
