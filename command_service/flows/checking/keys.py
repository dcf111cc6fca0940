"""Going through a definition key by key, at every depth, without stopping at a mistake."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from msgspec.structs import FieldInfo

from command_service.flows.checking import data_hub
from command_service.flows.checking.refusals import AlreadyRefused, Refusals
from command_service.flows.steps.catalog import types_with
from command_service.flows.steps.expressions import Expression
from command_service.flows.steps.mapping_rules import PropertySettings
from treering._server.config.reading import Place
from treering.errors import ConfigurationError
from treering.model.values import alternatives

S = TypeVar("S", bound=msgspec.Struct)

_EXPRESSIONS = ("sourcedFrom", "uriExpression", "expressionContext", "timestampPath")


@cache
def fields_of(settings: type[msgspec.Struct]) -> dict[str, FieldInfo]:
    return {each.encode_name: each for each in msgspec.structs.fields(settings)}


@cache
def _alone(settings: type[msgspec.Struct], key: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Alone", [(key, fields_of(settings)[key].type)])


def why_unknown(key: str, known: Collection[str]) -> str:
    if replacement := data_hub.instead_of_key(key):
        return replacement
    if "batchSize" in known and types_with(key):
        return "This is an option of steps, so put it under `options`."
    return f"This key is unknown.{alternatives(key, known)}"


def _require_expression(text: str, place: Place) -> None:
    try:
        Expression(text, place)
    except ConfigurationError as error:
        advice = data_hub.instead_of_xpath(text)
        raise ConfigurationError(f"{error}{advice}") from None


class Sieve:
    """Its methods return what is left without the keys that are refused or only describe."""

    def __init__(self, refusals: Refusals) -> None:
        self._refusals = refusals

    def read(self, given: Any, settings: type[S], place: Place) -> S:
        kept = self.map(given, settings, place)
        required = (key for key, each in fields_of(settings).items() if each.required)
        if any(self._refusals.has(place / key) for key in required):
            raise AlreadyRefused
        return place.read(kept, settings)

    def map(self, given: Any, settings: type[msgspec.Struct], place: Place) -> Any:
        if not isinstance(given, dict):
            return given
        kept: dict[str, Any] = {}
        known = fields_of(settings)
        for key, value in given.items():
            if key in known and (value is not None or key == "timeout"):
                kept |= self.entry(key, value, settings, place)
            elif key not in known and not data_hub.only_describes(key, value):
                self._refusals.add(place / key, why_unknown(key, known))
        return kept

    def entry(
        self, key: str, value: Any, settings: type[msgspec.Struct], place: Place
    ) -> dict[str, Any]:
        at, before = place / key, self._refusals.count
        with self._refusals.gathering(at):
            if replacement := data_hub.instead_of_value(key, value):
                raise at.error(replacement)
            value = self._below(value, inspect.type_info(fields_of(settings)[key].type), at)
            if self._refusals.count > before:
                # Its own check would only miss what was taken out.
                return {}
            place.read({key: value}, _alone(settings, key))
            if key == "properties":
                value = {name: self._property(each, at / name) for name, each in value.items()}
            if key in _EXPRESSIONS and value:
                _require_expression(value, at)
            return {key: value}
        return {}

    def _property(self, entry: Any, place: Place) -> Any:
        if isinstance(entry, str):
            self.entry("sourcedFrom", entry, PropertySettings, place)
        return self.map(entry, PropertySettings, place)

    def _below(self, value: Any, kind: inspect.Type, place: Place) -> Any:
        match kind:
            case inspect.Metadata():
                return self._below(value, kind.type, place)
            case inspect.UnionType():
                for each in kind.types:
                    value = self._below(value, each, place)
            case inspect.StructType():
                return self.map(value, kind.cls, place)
            case inspect.CollectionType() if isinstance(value, list):
                return [self._below(x, kind.item_type, place / str(i)) for i, x in enumerate(value)]
        return value
