"""Tells a name that is misspelt in a query from one that is merely not declared.

Content may hold types and properties that are no longer declared, or never were. So a name counts
as misspelt only if it resembles a declared one, and nothing that the caller may read in the
workspace holds it. A declared name costs no statement.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice

from treering import limits
from treering._server.graph.fields import property_key, reference_key, reference_property_key
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.records import NodeRecord
from treering._server.graph.source import View
from treering.errors import InvalidArgumentException, NodeTypeNotFound
from treering.model.cache_tags import TagKind, permissions_tag
from treering.model.node_types import NodeType

# Of one kind in one query. Each is compared with all declared names.
_MOST_CHECKED = 20
_LEAST_LIKENESS = 0.66
_SEPARATOR = re.compile("[.:]")


@dataclass(frozen=True)
class FieldKind:
    noun: str
    declared_by: Callable[[NodeType], Collection[str]]
    held_by: Callable[[NodeRecord], Collection[str]]
    index_key: Callable[[str], str]


PROPERTY = FieldKind("property", lambda x: x.properties, lambda x: x.properties, property_key)
REFERENCE = FieldKind(
    "reference",
    lambda node_type: node_type.references,
    lambda node: [link.name for link in node.links],
    reference_key,
)
REFERENCE_PROPERTY = FieldKind(
    "reference property",
    lambda node_type: [name for x in node_type.references.values() for name in x.properties],
    lambda node: [name for link in node.links for name in link.properties or ()],
    reference_property_key,
)


class Spelling:
    def __init__(self, context: QueryContext, workspace_name: str, view: View) -> None:
        self._context = context
        self._workspace_name = workspace_name
        self._view = view
        self._node_types = context.model.node_types

    def check_node_types(self, names: Iterable[str]) -> None:
        undeclared = (name for name in names if name not in self._node_types)
        for name, meant in _doubtful(undeclared, self._node_types):
            if not any(self._view.all_aggregates(name)):
                raise NodeTypeNotFound(_message("node type", name, meant), suggestion=meant)
            self._depend(TagKind.NODE_TYPE, name)

    def check_fields(self, kind: FieldKind, names: Iterable[str]) -> None:
        types = self._node_types.values()
        undeclared = (name for name in names if not any(name in kind.declared_by(x) for x in types))
        declared = (each for node_type in types for each in kind.declared_by(node_type))
        for name, meant in _doubtful(undeclared, declared):
            holders = self._view.aggregates_with_field(kind.index_key(name))
            if not any(name in kind.held_by(node) for x in holders for node in x.nodes.values()):
                raise InvalidArgumentException(_message(kind.noun, name, meant), suggestion=meant)
            self._depend(TagKind.ANY_NODE, "")

    def _depend(self, kind: TagKind, subject: str) -> None:
        """The answer turns into an error when the last holder goes, or is withheld."""
        if dependencies := self._context.dependencies:
            dependencies.add(self._workspace_name, kind, [subject])
            dependencies.other_tags.add(permissions_tag(self._context.model.repository))


def _doubtful(undeclared: Iterable[str], declared: Iterable[str]) -> list[tuple[str, str]]:
    """Those that resemble a declared name, each with that."""
    names = list(islice(undeclared, _MOST_CHECKED))
    known = set(declared) if names else ()
    return [(name, meant) for name in names if (meant := closest(name, known))]


def closest(name: str, declared: Iterable[str]) -> str | None:
    parts = _parts(name)
    likeness, best = max(((_likeness(parts, _parts(x)), x) for x in declared), default=(0, None))
    return best if likeness >= _LEAST_LIKENESS else None


def _parts(name: str) -> list[str]:
    return _SEPARATOR.split(name[: limits.NAME_LENGTH].casefold())


def _likeness(given: list[str], declared: list[str]) -> float:
    """Of the parts that differ: a long package name would make all its types look alike."""
    own = ".".join(part for part in given if part not in declared)
    other = ".".join(part for part in declared if part not in given)
    matcher = SequenceMatcher(None, own, other)
    likeness = matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0
    is_of_another_package = given[-1] == declared[-1]
    return max(likeness, _LEAST_LIKENESS) if is_of_another_package else likeness


def _message(noun: str, name: str, meant: str) -> str:
    return f"The {noun} {name!r:.300} is not declared, and no node has it. Did you mean {meant!r}?"
