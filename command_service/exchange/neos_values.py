"""Rewrites an event's property values so that Neos can read them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from command_service.exchange.registry import Registry
from treering.model.property_types import DATE_TIME, LINK, PropertyTypes, WrongType

_ID, _CLASS = "__identifier", "__flow_object_type"
_MEDIA = "Neos\\Media\\Domain\\Model\\"
# By the last part of a class's name, the concrete class that it stands for.
_CONCRETE = {
    name: _MEDIA + name for name in ("Image", "ImageVariant", "Document", "Video", "Audio")
}
_CONCRETE["ImageInterface"] = _CONCRETE["Image"]
_PROPERTY_MAPS = ("initialPropertyValues", "propertyValues", "properties")
_PHP_CLASS = re.compile(r"\w+(\\\w+)+")
_ARRAY_OF = re.compile(r"array<(.+)>")
_BUILT_IN = PropertyTypes()
_BY_SHAPE = {str: "string", bool: "boolean", int: "integer", float: "float"}


class NeosValues:
    """For one export, whose events it is given in order."""

    def __init__(self, registry: Registry) -> None:
        self._registered = {id_: _MEDIA + x.type.title() for id_, x in registry.assets.items()}
        self._registered |= dict.fromkeys(registry.variants, _CONCRETE["ImageVariant"])
        self._seen: dict[str, str] = {}

    def rewrite(self, *payloads: Any) -> list[str]:
        """Those of an event and its command, in place. Returns the assets that had no class."""
        classless = set()
        for typed in _typed_values(list(payloads)):
            declared, items = _items(typed)
            name, is_list = _php_name(declared, items), declared != typed["type"]
            for asset in _assets(typed):
                if _CLASS not in asset:
                    classless.add(asset[_ID])
                asset[_CLASS] = self._class_of(asset, declared)
            if name == DATE_TIME:
                typed["value"] = _readable_times(typed["value"])
            if name is None:
                typed["type"] = _BY_SHAPE.get(type(typed["value"]), "array")
            else:
                typed["type"] = f"array<{name}>" if is_list else name
        return sorted(classless)

    def _class_of(self, asset: dict[str, Any], declared: str) -> str:
        id_, given = asset[_ID], str(asset.get(_CLASS)).removeprefix("\\")
        is_sites_own = _PHP_CLASS.fullmatch(given) and not given.startswith(_MEDIA)
        if found := (
            given
            if is_sites_own
            else self._registered.get(id_)
            or _concrete(given)
            or self._seen.get(id_)
            or _concrete(declared)
        ):
            self._seen[id_] = found
        # Neos's class for a file of any other kind.
        return found or _CONCRETE["Document"]


def remove_classes(asset_ids: Collection[str], *payloads: Any) -> None:
    """Takes back what `rewrite` has added, so that a copy holds the values as they were written."""
    for typed in _typed_values(list(payloads)):
        for asset in _assets(typed):
            if asset[_ID] in asset_ids:
                asset.pop(_CLASS, None)


def in_whole_seconds(moment: datetime) -> str:
    """With an offset in whole minutes."""
    if (moment.utcoffset() or timedelta()) % timedelta(minutes=1):
        moment = moment.astimezone(UTC)
    return moment.isoformat(timespec="seconds")


def _typed_values(part: Any) -> Iterator[dict[str, Any]]:
    """At any depth, but not within users' own values."""
    if isinstance(part, list):
        for each in part:
            yield from _typed_values(each)
    elif isinstance(part, dict):
        for key, inner in part.items():
            if key in _PROPERTY_MAPS and isinstance(inner, dict):
                yield from filter(is_typed_value, inner.values())
            else:
                yield from _typed_values(inner)


def is_typed_value(part: Any) -> bool:
    has_keys = isinstance(part, dict) and part.keys() == {"value", "type"}
    return has_keys and isinstance(part["type"], str)


def _items(typed: dict[str, Any]) -> tuple[str, list[Any]]:
    """Of `array<T>`, T and the entries; of any other type, that and its one value."""
    value = typed["value"]
    if (match := _ARRAY_OF.fullmatch(typed["type"])) and isinstance(value, list | dict):
        # PHP writes a list with gaps as a map.
        return match[1], list(value.values()) if isinstance(value, dict) else value
    return typed["type"], [value]


def _assets(typed: dict[str, Any]) -> list[dict[str, Any]]:
    declared, items = _items(typed)
    if (known := _BUILT_IN.find(declared)) and known.holds_assets:
        return [x for x in items if isinstance(x, dict) and isinstance(x.get(_ID), str)]
    return []


def _concrete(class_name: str) -> str | None:
    return _CONCRETE.get(class_name.rpartition("\\")[2])


def _php_name(declared: str, items: list[Any]) -> str | None:
    """None for a type that only Treering's configuration knows."""
    if declared == "Asset":
        return f"{_MEDIA}Asset"
    name = declared.removeprefix("\\")
    if (known := _BUILT_IN.find(declared)) is None or known.holds_assets:
        return name if _PHP_CLASS.fullmatch(name) else None
    if known.name == LINK != name:
        # A type of one's own may be called `Link` too.
        with suppress(WrongType):
            return LINK if all(known.accept(each) == each for each in items) else None
        return None
    return known.name


def _readable_times(value: Any) -> Any:
    """An import checks no values, so this may be anything."""
    if isinstance(value, list):
        return list(map(_readable_times, value))
    if isinstance(value, dict):
        return {key: _readable_times(each) for key, each in value.items()}
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return in_whole_seconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return value
