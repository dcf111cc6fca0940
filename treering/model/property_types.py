"""The types that a property can be declared with, and which values fit them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from treering.errors import ConfigurationError

DATE_TIME = "DateTimeImmutable"
LINK = "Neos\\Neos\\Domain\\Link\\Link"

_ASSET = re.compile(
    r"Asset|\\?Neos\\Media\\Domain\\Model\\[\w\\]*"
    r"(Image|ImageInterface|ImageVariant|Asset|AssetInterface|Document|Video|Audio)"
)
_ARRAY_OF = re.compile(r"array<(?!array\b)(.+)>")


class WrongType(ValueError):
    """Says what was expected instead."""


@dataclass(frozen=True)
class PropertyType:
    # As written in events.
    name: str
    # Returns the value as it is stored, or raises `WrongType`.
    accept: Callable[[Any], Any]
    holds_assets: bool = False


class PropertyTypes:
    """The built-in types, and custom ones that are configured with a JSON Schema."""

    def __init__(self, schemas: Mapping[str, Any] | None = None) -> None:
        checked: set[str] = set()
        custom = {name: _custom(name, schema, checked) for name, schema in (schemas or {}).items()}
        self._named = _LINKS | custom | _BUILT_IN

    def find(self, declared: str) -> PropertyType | None:
        if known := self._named.get(declared) or self._named.get(declared.removeprefix("\\")):
            return known
        if _ASSET.fullmatch(declared):
            return PropertyType(declared, _accept_asset, holds_assets=True)
        if (match := _ARRAY_OF.fullmatch(declared)) and (item := self.find(match[1])):
            return _list_of(declared, item)
        return None


def _plain(name: str, expectation: str, *classes: type) -> PropertyType:
    def accept(value: Any) -> Any:
        # Exact classes, because a bool is an int to isinstance.
        if type(value) not in classes:
            raise WrongType(expectation)
        return value

    return PropertyType(name, accept)


def _list_of(name: str, item: PropertyType) -> PropertyType:
    def accept(value: Any) -> Any:
        if not isinstance(value, list):
            raise WrongType(f"a list of {item.name}")
        return [item.accept(each) for each in value]

    return PropertyType(name, accept, item.holds_assets)


def _custom(name: str, schema: Any, checked: set[str]) -> PropertyType:
    # Imported here because it is slow to load and few repositories need it.
    import jsonschema
    import referencing

    _drop_repeats(unchecked := msgspec.to_builtins(schema), checked)
    try:
        jsonschema.Draft202012Validator.check_schema(unchecked)
    except jsonschema.SchemaError as error:
        raise ConfigurationError(f"{name}: This is no JSON Schema: {error.message}.") from None
    # The empty registry keeps `$ref` from fetching anything.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())

    def accept(value: Any) -> Any:
        if problem := next(validator.iter_errors(value), None):
            raise WrongType(f"a {name} ({problem.json_path}: {problem.message[:200]})")
        return value

    return PropertyType(name, accept)


def _drop_repeats(schema: Any, seen: set[str]) -> None:
    """Checking is slow, and YAML's aliases can repeat a part of a schema a million times."""
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict):
        return
    if (text := repr(schema)) in seen:
        schema.clear()
        return
    seen.add(text)
    # The check says what is malformed.
    with suppress(AttributeError, TypeError):
        for part in DRAFT202012.subresources_of(schema):
            _drop_repeats(part, seen)
        for keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
            if isinstance(parts := schema.get(keyword), list):
                schema[keyword] = [each for each in parts if each != {}] or parts[:1]


def _accept_date_time(value: Any) -> str:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        moment = None
    if moment is None or moment.tzinfo is None:
        raise WrongType("a time with its offset, such as 2031-05-04T09:30:00+02:00")
    return moment.isoformat(timespec="seconds")


def _accept_asset(value: Any) -> Any:
    if not (isinstance(value, dict) and isinstance(value.get("__identifier"), str)):
        raise WrongType('an asset, such as {"__identifier": "ASSET-ID"}')
    return value


class _Link(msgspec.Struct, forbid_unknown_fields=True):
    href: str
    title: str | None = None
    target: str | None = None
    rel: list[str] | None = None
    download: bool | None = None


def _accept_link(value: Any) -> dict[str, Any]:
    try:
        link = msgspec.convert(value, _Link)
    except msgspec.ValidationError as error:
        raise WrongType(f'a link, such as {{"href": "node://ID"}} ({error})') from None
    return {
        "href": link.href,
        "title": link.title,
        "target": (link.target or "").strip().lower() or None,
        "rel": list(dict.fromkeys(each.strip().lower() for each in link.rel or ())),
        "download": bool(link.download),
    }


# A type of one's own may have either name.
_LINKS = dict.fromkeys([LINK, "Link"], PropertyType(LINK, _accept_link))

_BUILT_IN = {
    alias: property_type
    for property_type, aliases in [
        (_plain("string", "a string", str), []),
        (_plain("boolean", "true or false", bool), ["bool"]),
        (_plain("integer", "a whole number within ±(2^53 - 1)", int), ["int"]),
        (_plain("float", "a number", int, float), ["double"]),
        (_plain("array", "a list or an object", list, dict), []),
        (PropertyType(DATE_TIME, _accept_date_time), ["DateTime", "DateTimeInterface"]),
        (
            _plain("GuzzleHttp\\Psr7\\Uri", "a URI as a string", str),
            ["Uri", "Psr\\Http\\Message\\UriInterface"],
        ),
    ]
    for alias in [property_type.name, *aliases]
}
