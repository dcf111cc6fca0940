"""Makes nodes' dates take effect as they pass.

The graph's index of values has the dates in order, so nothing is stored for a node. A date that has
passed when it is written is applied by that request, and all others lie ahead of the clock.
"""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from command_service.log.event_log import schema_of
from command_service.log.transaction import Transaction
from command_service.timed_visibility.tagging import apply_dates
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.errors import Conflict
from treering.model.content_model import ContentModel
from treering.model.timeable import TIMEABLE

_SQL = Statements(__package__, "clock.sql")
_DATES_AT_ONCE = 500


class DateClock:
    def __init__(self, model: ContentModel) -> None:
        timeable = sorted(name for name, x in model.node_types.items() if x.is_of_type(TIMEABLE))
        self.is_needed = bool(timeable)
        self._schema = schema_of(model.repository)
        self._digest = hashlib.sha256(as_json(timeable).encode()).hexdigest()

    def _rows(self, connection: Connection, statement: str, **values: Any) -> list[tuple[Any, ...]]:
        cursor = connection.execute(
            _SQL(statement, self._schema), values | {"digest": self._digest}
        )
        return cursor.fetchall() if cursor.description else []

    def forget_other_models(self, connection: Connection) -> None:
        """Should one of them come back, it has missed what was written meanwhile."""
        self._rows(connection, "forget_others")

    def seconds_until_due(self, connection: Connection) -> float:
        if not self.is_needed:
            return math.inf
        rows = self._rows(connection, "seconds_until_due")
        return float(rows[0][0]) if rows else 0

    def advance(self, transaction: Transaction) -> Sequence[Conflict]:
        """A request for the writer. It passes no hook, since none may keep expired content up."""
        connection, now = transaction.connection, transaction.now.timestamp()
        transaction.write_pending()
        ((surveyed, passed),) = self._rows(connection, "read_or_make", now=now)
        passed = self._apply(transaction, passed, now) or passed
        if surveyed < math.inf:
            surveyed = self._apply(transaction, surveyed, math.inf) or math.inf
        self._rows(connection, "advance", surveyed=surveyed, passed=passed)
        return ()

    def _apply(self, transaction: Transaction, after: float, until: float) -> float | None:
        """The next dates in that span. Returns a time between the last of them and the next."""
        span = {"after": after, "until": until, "limit": _DATES_AT_ONCE}
        rows = self._rows(transaction.connection, "next_dates", **span)
        by_workspace: dict[str, set[str]] = defaultdict(set)
        for _, workspace_name, id_ in rows:
            by_workspace[workspace_name].add(id_)
        for workspace_name, ids in sorted(by_workspace.items()):
            apply_dates(transaction, workspace_name, sorted(ids), transaction.position)
        return rows[-1][0] + 0.5 if rows else None
