"""Content dimensions, and the fallback relations between their points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from treering import limits
from treering.errors import ConfigurationError
from treering.model.points import Point


@dataclass(frozen=True)
class DimensionValue:
    value: str
    label: str
    depth: int
    generalization: str | None
    constraints: Mapping[str, Mapping[str, bool]]

    def permits(self, dimension: str, value: str) -> bool:
        entries = self.constraints.get(dimension, {})
        return entries.get(value, entries.get("*", True))


class Dimensions:
    """The allowed points, and which of them fall back to which."""

    def __init__(self, declarations: Mapping[str, Any]) -> None:
        self.values = {
            name: _read_dimension(name, declaration)
            for name, declaration in declarations.items()
            if declaration is not None
        }
        self.labels = {name: _label(declarations[name], name, name) for name in self.values}
        if math.prod(map(len, self.values.values())) > limits.POINTS:
            raise ConfigurationError(f"Dimensions may span {limits.POINTS:,} points at most.")
        self._excluded = {
            (name, value.value): self._excluded_by(name, value)
            for name, values in self.values.items()
            for value in values.values()
        }
        combinations = itertools.product(*self.values.values())
        points = (Point.of(dict(zip(self.values, each, strict=True))) for each in combinations)
        self.points = tuple(point for point in points if self._is_permitted(point))
        self._direct_specializations: dict[Point, list[Point]] = {p: [] for p in self.points}
        for point in self.points:
            for general in self.direct_generalizations(point):
                self._direct_specializations[general].append(point)
        self._specializations: dict[Point, tuple[Point, ...]] = {}

    def allows(self, point: Point) -> bool:
        return point in self._direct_specializations

    def specializations(self, point: Point) -> tuple[Point, ...]:
        """The point itself and all that fall back to it, nearer ones first."""
        if point not in self._specializations:
            if not self.allows(point):
                return (point,)
            found, frontier = {point}, [point]
            while frontier:
                new = set(self._direct_specializations[frontier.pop()]) - found
                found |= new
                frontier += new
            in_order = (each for each in self.points if each in found)
            self._specializations[point] = tuple(sorted(in_order, key=self._weight))
        return self._specializations[point]

    def specializes(self, point: Point, general: Point) -> bool:
        return point != general and point in self.specializations(general)

    def direct_generalizations(self, point: Point) -> list[Point]:
        """The primary generalization comes first."""
        candidates = (
            Point.of({**point, name: general})
            for name, values in self.values.items()
            if (general := values[point[name]].generalization) is not None
        )
        return sorted(filter(self.allows, candidates), key=self._weight, reverse=True)

    def root_generalizations(self) -> list[Point]:
        return [point for point in self.points if not self.direct_generalizations(point)]

    def _weight(self, point: Point) -> tuple[int, ...]:
        return tuple(values[point[name]].depth for name, values in self.values.items())

    def _is_permitted(self, point: Point) -> bool:
        coordinates = set(point.items())
        return all(self._excluded[each].isdisjoint(coordinates) for each in coordinates)

    def _excluded_by(self, name: str, value: DimensionValue) -> set[tuple[str, str]]:
        return {
            (other, candidate)
            for other in value.constraints.keys() - {name}
            for candidate in self.values.get(other, ())
            if not value.permits(other, candidate)
        }


def _read_dimension(name: str, declaration: Any) -> dict[str, DimensionValue]:
    values: dict[str, DimensionValue] = {}
    declared = _as_map(declaration, name).get("values")
    for value in _read_values(declared, f"{name}.values", depth=0, generalization=None):
        if values.setdefault(value.value, value) is not value:
            raise ConfigurationError(f"{name}: The value {value.value!r} is declared twice.")
    if not values:
        raise ConfigurationError(f"{name}: A dimension needs at least one entry under `values`.")
    return values


def _read_values(
    declared: Any, path: str, depth: int, generalization: str | None
) -> Iterator[DimensionValue]:
    for value, declaration in _as_map(declared, path).items():
        here = f"{path}.{value}"
        settings = _as_map(declaration, here)
        constraints = {
            other: _as_map(entries, f"{here}.constraints.{other}")
            for other, entries in _as_map(settings.get("constraints"), here).items()
        }
        if not all(isinstance(v, bool) for each in constraints.values() for v in each.values()):
            raise ConfigurationError(f"{here}.constraints: Each entry must be true or false.")
        yield DimensionValue(
            value, _label(settings, here, value), depth, generalization, constraints
        )
        below = settings.get("specializations")
        yield from _read_values(below, f"{here}.specializations", depth + 1, value)


def _label(settings: dict[str, Any], path: str, default: str) -> str:
    label = settings.get("label")
    if isinstance(label, dict | list):
        raise ConfigurationError(f"{path}.label: Expected a text, but found {label!r}.")
    return default if label in (None, "") else str(label)


def _as_map(value: Any, path: str) -> dict[str, Any]:
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise ConfigurationError(f"{path}: Expected a map, but found {value!r}.")
    return value
