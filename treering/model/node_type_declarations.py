"""From declarations, as Neos packages write them in YAML, to node types."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

import msgspec

from treering import limits
from treering.errors import (
    ConfigurationError,
    NodeConfigurationException,
    NodeTypeIsFinalException,
)
from treering.model.node_types import (
    ROOT_TYPE,
    Constraints,
    NodeType,
    NodeTypes,
    PropertyDeclaration,
    PropertyScope,
    ReferenceDeclaration,
    TetheredChild,
)
from treering.model.positioning import in_position_order
from treering.model.presets import Presets, are_settings
from treering.model.property_types import PropertyTypes
from treering.model.timeable import TIMEABLE, TIMEABLE_DECLARATION
from treering.model.values import deep_merge, suggestion

T = TypeVar("T")
Declaration = dict[str, Any]

# Each heir gets all that its supertypes declare, so a short file can make a model of any size.
_MOST_CHARACTERS = 200_000_000
_MOST_SUPER_TYPES = 500


def build_node_types(
    documents: Iterable[tuple[str, Any]], property_types: PropertyTypes | None = None
) -> NodeTypes:
    """Each document is a file's name and content. Later ones are merged over earlier ones."""
    declarations: dict[str, Declaration] = {ROOT_TYPE: {}}
    files: dict[str, list[str]] = {}
    presets = Presets()
    for file, document in documents:
        for name, declaration in _map(document, file).items():
            if are_settings(name, declaration):
                presets.read({name: declaration})
                continue
            if declaration is None and name in files and name != ROOT_TYPE:
                del declarations[name], files[name]
                continue
            earlier = declarations.get(name, {})
            declarations[name] = deep_merge(earlier, _map(declaration, f"{file}: {name}"))
            files.setdefault(name, []).append(file)
    if TIMEABLE not in declarations and any(map(_is_timeable, declarations.values())):
        declarations[TIMEABLE] = TIMEABLE_DECLARATION
    return _Builder(declarations, files, presets, property_types or PropertyTypes()).build()


def _is_timeable(declaration: Declaration) -> bool:
    super_types = declaration.get("superTypes")
    return isinstance(super_types, dict | list) and TIMEABLE in super_types


class _Builder:
    def __init__(
        self,
        declarations: Mapping[str, Declaration],
        files: Mapping[str, list[str]],
        presets: Presets,
        property_types: PropertyTypes,
    ) -> None:
        self._declarations = declarations
        self._files = files
        self._presets = presets
        self._property_types = property_types
        self._types = NodeTypes()
        self._merge_orders: dict[str, list[str]] = {}
        self._sizes = {name: len(repr(each)) for name, each in declarations.items()}
        self._total_size = 0

    def build(self) -> NodeTypes:
        for name in self._declarations:
            self._resolve(name, heirs=())
        self._check_tethering()
        return self._types

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except ConfigurationError as error:
            raise error.at(f"{', '.join(self._files.get(name, []))}: {name}") from None

    def _resolve(self, name: str, heirs: tuple[str, ...]) -> None:
        if name in self._types:
            return
        with self._blaming(name):
            if name in heirs:
                raise NodeConfigurationException(f"It inherits from itself through {heirs[-1]}.")
            _require_few(len(heirs))
            inherited, removed = self._super_types(name)
        distances, order = {name: 0}, []
        for parent in inherited:
            self._resolve(parent, (*heirs, name))
            order += self._merge_orders[parent]
            for ancestor, distance in self._types[parent].distances.items():
                if ancestor not in removed:
                    distances.setdefault(ancestor, distance + 1)
        order = [each for each in dict.fromkeys(order) if each not in removed] + [name]
        self._merge_orders[name] = order
        with self._blaming(name):
            _require_few(len(order) - 1)
            self._count(order)
            merged = reduce(deep_merge, (_heritable(self._declarations[each]) for each in order))
            self._types[name] = self._node_type(name, self._presets.applied(merged), distances)

    def _count(self, merge_order: list[str]) -> None:
        self._total_size += sum(self._sizes[each] for each in merge_order)
        if self._total_size > _MOST_CHARACTERS:
            raise NodeConfigurationException(
                f"With what they inherit, the node types have more than {_MOST_CHARACTERS:,} "
                "characters."
            )

    def _super_types(self, name: str) -> tuple[list[str], set[str]]:
        entries = _flags(self._declarations[name].get("superTypes"), "superTypes")
        inherited = [parent for parent, inherits in entries.items() if inherits]
        for parent in inherited:
            if parent not in self._declarations:
                raise NodeConfigurationException(
                    f"superTypes: {parent!r} is not declared."
                    + suggestion(parent, self._declarations)
                )
            if self._declarations[parent].get("final") is True:
                raise NodeTypeIsFinalException(f"superTypes: {parent!r} is final.")
        return inherited, entries.keys() - set(inherited)

    def _node_type(self, name: str, merged: Declaration, distances: dict[str, int]) -> NodeType:
        properties = {}
        references = {
            key: self._reference(_map(entry, f"references.{key}"), f"references.{key}")
            for key, entry in _map(merged.get("references"), "references").items()
            if entry is not None
        }
        for key, entry in _map(merged.get("properties"), "properties").items():
            path = f"properties.{key}"
            settings = _map(entry, path)
            if key in references:
                raise NodeConfigurationException(f"{key!r} is both a property and a reference.")
            if settings.get("type") in ("reference", "references"):
                references[key] = self._reference(_long_form(settings, path), path)
            else:
                properties[key] = self._property(settings, path)
        return NodeType(
            name=name,
            abstract=_setting(self._declarations[name], "abstract", bool, "") or False,
            distances=distances,
            properties=properties,
            references=references,
            tethered_children=_tethered_children(merged),
            constraints=_constraints(merged, ""),
            declaration=merged,
        )

    def _property(self, settings: Declaration, path: str) -> PropertyDeclaration:
        declared = _setting(settings, "type", str, path)
        scope = _setting(settings, "scope", PropertyScope, path) or PropertyScope.NODE
        found = self._property_types.find(declared or "string")
        default = settings.get("defaultValue")
        return PropertyDeclaration(declared or "string", found, default, scope, bool(declared))

    def _reference(self, settings: Declaration, path: str) -> ReferenceDeclaration:
        constraints = _constraints(settings, path)
        max_items = _setting(settings.get("constraints") or {}, "maxItems", int, path)
        properties = {
            key: self._property(_map(entry, f"{path}.properties.{key}"), f"{path}.properties.{key}")
            for key, entry in _map(settings.get("properties"), f"{path}.properties").items()
            if entry is not None
        }
        return ReferenceDeclaration(
            scope=_setting(settings, "scope", PropertyScope, path) or PropertyScope.NODE,
            # Neos writes "no limit" as -1.
            max_items=None if max_items is None or max_items < 0 else max_items,
            constraints=constraints,
            properties=properties,
        )

    def _check_tethering(self) -> None:
        below = {
            name: [child.node_type_name for child in each.tethered_children.values()]
            for name, each in self._types.items()
        }
        try:
            innermost_first = list(TopologicalSorter(below).static_order())
        except CycleError as cycle:
            with self._blaming(name := cycle.args[1][0]):
                raise NodeConfigurationException(
                    f"childNodes: A {name} would contain itself."
                ) from None
        descendants: dict[str, int] = {}
        for name in innermost_first:
            descendants[name] = sum(1 + descendants[each] for each in below.get(name, ()))
            if descendants[name] > limits.TETHERED_DESCENDANTS:
                with self._blaming(name):
                    raise NodeConfigurationException(
                        f"childNodes: A node type may have {limits.TETHERED_DESCENDANTS:,} "
                        f"tethered descendants at most, but this one has {descendants[name]:,}."
                    )


def _require_few(super_types: int) -> None:
    if super_types > _MOST_SUPER_TYPES:
        raise NodeConfigurationException(
            f"superTypes: A node type may have {_MOST_SUPER_TYPES} at most, with inherited ones."
        )


def _heritable(declaration: Declaration) -> Declaration:
    heritable = {k: v for k, v in declaration.items() if k not in ("abstract", "superTypes")}
    if properties := _map(heritable.get("properties"), "properties"):
        heritable["properties"] = {k: v for k, v in properties.items() if v is not None}
        if not heritable["properties"]:
            del heritable["properties"]
    return heritable


def _long_form(settings: Declaration, path: str) -> Declaration:
    if settings.keys() & {"constraints", "properties"}:
        raise NodeConfigurationException(
            f"{path}: To have constraints or properties, declare it under `references`."
        )
    return settings | {"constraints": {"maxItems": 1 if settings["type"] == "reference" else None}}


def _tethered_children(merged: Declaration) -> dict[str, TetheredChild]:
    children, positions = {}, {}
    for key, entry in _map(merged.get("childNodes"), "childNodes").items():
        path = f"childNodes.{key}"
        settings = _map(entry, path)
        if node_type_name := _setting(settings, "type", str, path):
            children[key] = TetheredChild(node_type_name, _constraints(settings, path))
            positions[key] = settings.get("position")
    by_name = {_node_name(key): children[key] for key in in_position_order(positions)}
    if len(by_name) < len(children):
        raise NodeConfigurationException("childNodes: Two keys give the same node name.")
    return by_name


def _node_name(key: str) -> str:
    plain = unicodedata.normalize("NFKD", key.casefold()).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9-]+", "-", plain).strip("-")
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise NodeConfigurationException(f"childNodes: {key!r} gives no valid node name.")
    return name


def _constraints(settings: Declaration, path: str) -> Constraints:
    path = f"{path}.constraints".lstrip(".")
    entries = _flags(_map(settings.get("constraints"), path).get("nodeTypes"), f"{path}.nodeTypes")
    return Constraints({name: flag for name, flag in entries.items() if flag is not None})


def _flags(value: Any, path: str) -> dict[str, bool | None]:
    entries = _map(value, path)
    return {name: _setting(entries, name, bool, path) for name in entries}


def _setting(settings: Declaration, key: str, expected: type[T], path: str) -> T | None:
    if settings.get(key) is None:
        return None
    try:
        return msgspec.convert(settings[key], expected)
    except msgspec.ValidationError as error:
        raise NodeConfigurationException(f"{path}.{key}: {error}.".lstrip(".")) from None


def _map(value: Any, path: str) -> Declaration:
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise NodeConfigurationException(f"{path}: Expected a map, but found {value!r:.80}.")
    return value
