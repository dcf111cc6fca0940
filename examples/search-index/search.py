"""A full-text index of the visible pages, in the SQLite file that SEARCH_INDEX names."""

import os
import sqlite3
from typing import Any

from treering import CallbackContext, Message


class Index:
    def __init__(self) -> None:
        self._database = sqlite3.connect(os.environ["SEARCH_INDEX"])
        self._database.executescript("""
            CREATE TABLE IF NOT EXISTS ids (number INTEGER PRIMARY KEY, id TEXT UNIQUE);
            CREATE VIRTUAL TABLE IF NOT EXISTS pages USING fts5(title, text);
        """)

    def put(self, id_: str, properties: dict[str, Any] | None) -> None:
        """Without properties, the page is taken out. Doing either twice does no harm."""
        with self._database as database:
            database.execute("INSERT OR IGNORE INTO ids (id) VALUES (?)", [id_])
            (number,) = database.execute("SELECT number FROM ids WHERE id = ?", [id_]).fetchone()
            database.execute("DELETE FROM pages WHERE rowid = ?", [number])
            if properties is not None:
                row = [number, properties.get("title"), properties.get("text")]
                database.execute("INSERT INTO pages (rowid, title, text) VALUES (?, ?, ?)", row)

    def search(self, word: str) -> list[str]:
        statement = "SELECT id FROM pages(?) JOIN ids ON number = pages.rowid ORDER BY id"
        return [id_ for (id_,) in self._database.execute(statement, [word])]

    def contents(self) -> set[tuple[str, str, str]]:
        statement = "SELECT id, title, text FROM pages JOIN ids ON number = pages.rowid"
        return set(self._database.execute(statement))


def update_index(message: Message, context: CallbackContext) -> None:
    change = message.change
    is_visible = change.after is not None and change.after.is_visible
    context.services["index"].put(change.node.id, change.node.properties if is_visible else None)


def always_fail(message: Message) -> None:
    raise ConnectionError("The mail server is down.")
