"""Node types as cache tags know them."""

from __future__ import annotations

from functools import lru_cache

from treering import limits
from treering.model.filters import node_type_matcher, node_type_names
from treering.model.node_types import NodeTypes
from treering.model.point_tags import CONTENT, DOCUMENTS, mark

# A filter that selects more types of a family than this counts as selecting the family.
_MOST_TYPES = {DOCUMENTS: 8, CONTENT: 3}


class Sorts:
    """A change flushes its node's own type and family, and no supertypes, which may be many."""

    def __init__(self, node_types: NodeTypes, document_type: str) -> None:
        self._node_types = node_types
        self._document_type = document_type
        self.of = lru_cache(maxsize=4096)(self._of)
        self._remembered = lru_cache(maxsize=256)(self._selected_by)

    def _of(self, name: str) -> str:
        is_document = self._node_types.is_of_type(name, self._document_type)
        return (DOCUMENTS if is_document else CONTENT) + mark(name)

    def selected_by(self, criteria: str) -> tuple[str, ...]:
        """Between them, they hold each node that a filter by node types accepts."""
        is_short = len(criteria) <= limits.FILTER_BYTES
        return self._remembered(criteria) if is_short else (DOCUMENTS, CONTENT)

    def _selected_by(self, criteria: str) -> tuple[str, ...]:
        matches = node_type_matcher(criteria, self._node_types)
        # Content may have types that are abstract, or not declared.
        names = {*self._node_types, self._document_type, *node_type_names(criteria)}
        usual = [x.name for x in self._node_types.values() if not (x.abstract or x.is_root)]
        sorts: list[str] = []
        for family, most in _MOST_TYPES.items():
            chosen = {self.of(x) for x in filter(matches, names) if self.of(x)[0] == family}
            is_all = chosen and all(matches(x) for x in usual if self.of(x)[0] == family)
            only_excludes = family == CONTENT and matches("")
            sorts += [family] if is_all or only_excludes or len(chosen) > most else sorted(chosen)
        return tuple(sorts)
