"""Which columns a mapping reads, and whether its records still have them.

An expression gives null for a column that is gone, just as for an empty one. Only all records
together tell the two apart.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jmespath

from command_service.flows.files.text import folded
from command_service.flows.steps.expressions import Expression
from command_service.flows.steps.mapping_rules import EntityRules, PropertyRule
from treering.errors import InvalidArgumentException, TreeringError
from treering.model.points import Point

_CHAINS = ("subexpression", "index_expression", "projection", "flatten", "pipe")
_IN_PLACE = ("identity", "current", "index", "slice")
_NOT_NULL = ("function_expression", "not_null")


class _Field(NamedTuple):
    name: str
    # An expression finds its first field in any case and spacing.
    is_loose: bool


# Lists are passed through.
_Path = tuple[_Field, ...]


@dataclass(frozen=True, eq=False)
class Column:
    entity: EntityRules
    # Any of them will do, as in `a || b`.
    paths: Sequence[_Path]
    # None for the `expressionContext`.
    target: tuple[Point, str] | None

    def is_in(self, instance: Any) -> bool | None:
        """None if the record does not tell, as an empty list says nothing of its items' fields."""
        records = [instance]
        if self.target:
            try:
                records = self.entity.records(instance)
            except TreeringError:
                return None
        return _any_of(_has(each, path) for each in records for path in self.paths)

    def __str__(self) -> str:
        names = " or ".join(f"`{'.'.join(x.name for x in path)}`" for path in self.paths)
        if self.target:
            return f"{names} for the property {self.target[1]}"
        return f"{names} for the related {self.entity.node_type.name}"


@dataclass
class Sightings:
    """Of columns, in some records."""

    records: int = 0
    found: set[Column] = field(default_factory=set)
    _missed: set[Column] = field(default_factory=set)

    def add(self, instance: Any, columns: Iterable[Column]) -> None:
        self.records += 1
        for each in columns:
            if each not in self.found and (is_there := each.is_in(instance)) is not None:
                (self.found if is_there else self._missed).add(each)

    def lacking(self, columns: Iterable[Column]) -> list[Column]:
        """A lone record without a list of related entities simply has none."""
        missed = self._missed - self.found
        return [each for each in columns if each in missed and (each.target or self.records > 1)]


def refusal(lacking: Sequence[Column]) -> TreeringError:
    first = {(each.entity, each.target): each for each in reversed(lacking)}
    return InvalidArgumentException(
        f"No record has {', nor '.join(map(str, reversed(first.values())))}. "
        "Has a column been renamed? If records may lack it, map it with `optional: true`."
    )


def columns_of(entity: EntityRules) -> Iterator[Column]:
    """All that are not `optional`."""
    if entity.context and not entity.is_optional:
        yield from (Column(entity, each, None) for each in _Reading(entity.context, ()).needs)
    for point, rules in entity.by_point.items():
        for name, rule in rules.items():
            yield from (Column(entity, each, (point, name)) for each in _needs(rule, ()))


def _needs(rule: PropertyRule, start: _Path) -> Iterator[Sequence[_Path]]:
    if not rule.settings.optional:
        reading = _Reading(rule.expression, start)
        yield from reading.needs
        if reading.end is not None:
            for part in rule.nested.values():
                yield from _needs(part, reading.end)


class _Reading:
    """Follows an expression as far as its paths can be told without a record."""

    def __init__(self, expression: Expression, start: _Path) -> None:
        self._start = start
        self.needs: list[Sequence[_Path]] = []
        self.end: _Path | None = None
        with suppress(RecursionError):
            self.end = self._follow(jmespath.compile(expression.text).parsed, start)

    def _follow(self, node: Any, path: _Path | None) -> _Path | None:
        kind, children = node["type"], node["children"]
        if path is None or kind in _IN_PLACE:
            return path
        if kind == "field":
            path = (*path, _Field(node["value"], path == self._start))
            self.needs.append([path])
            return path
        if kind in _CHAINS:
            for child in children:
                path = self._follow(child, path)
            return path
        if kind == "filter_projection":
            path = self._follow(children[0], path)
            self._follow(children[2], path)
            return self._follow(children[1], path)
        known = len(self.needs)
        for child in {"expref": [], "value_projection": children[:1]}.get(kind, children):
            self._follow(child, path)
        if kind == "or_expression" or (kind, node.get("value")) == _NOT_NULL:
            paths = [path for each in self.needs[known:] for path in each]
            ends = [x for x in paths if not any(y != x and y[: len(x)] == x for y in paths)]
            self.needs[known:] = [ends] if ends else []
        return None


def _has(value: Any, path: _Path) -> bool | None:
    if not path:
        return True
    if isinstance(value, list):
        return _any_of(_has(each, path) for each in value)
    if not isinstance(value, dict):
        return None if value in (None, "") else False
    name, is_loose = path[0]
    if name not in value and is_loose:
        name = next((key for key in value if folded(key) == folded(name)), name)
    return _has(value[name], path[1:]) if name in value else False


def _any_of(answers: Iterable[bool | None]) -> bool | None:
    verdict = None
    for each in answers:
        if each:
            return True
        if each is False:
            verdict = False
    return verdict
