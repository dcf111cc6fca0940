"""Which assets are variants of which. A variant may have variants of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from treering._server.graph.stored import StoredGraph
from treering._server.postgres.statements import Statements, as_json

_SQL = Statements(__package__, "variants.sql")
_STEP = 1_000


class Variants:
    def __init__(self, graph: StoredGraph) -> None:
        self._graph = graph

    def _rows(self, statement: str, **parameters: Any) -> list[Any]:
        graph = self._graph
        parameters["position"] = graph.position
        return graph.connection.execute(_SQL(statement, graph.schema), parameters).fetchall()

    def originals(self, first: str) -> Iterator[str]:
        """In order, all that have ever had a variant."""
        while True:
            ids = [id_ for (id_,) in self._rows("originals_from", first=first, limit=_STEP + 1)]
            yield from ids[:_STEP]
            if len(ids) <= _STEP:
                return
            first = ids[_STEP]

    def with_variants(self, ids: Collection[str]) -> list[tuple[str, str]]:
        """Each id, paired with itself and with all that may be its variants."""
        return self._rows("variants_of", ids=as_json(list(ids)))

    def with_originals(self, ids: Collection[str]) -> dict[str, list[str]]:
        """For each id, all that its use is a use of."""
        found: dict[str, list[str]] = {}
        for id_, used in self._rows("originals_of", ids=as_json(list(ids))) if ids else ():
            found.setdefault(id_, []).append(used)
        return found
