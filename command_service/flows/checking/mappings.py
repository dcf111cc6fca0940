"""Which ways of reading text have an effect on the properties of a mapping."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from command_service.flows.checking.refusals import Refusals
from command_service.flows.steps.mapping import MappingStep
from command_service.flows.steps.mapping_rules import EntitySettings, MappingOptions
from treering._server.config.reading import Place
from treering.model.node_types import NodeType, NodeTypes

_NUMBERS, _TIMES, _LISTS, _REFERENCES = "numbers", "times", "lists", "references"
_IS_FOR = {
    "decimalSeparator": _NUMBERS,
    "dateOrder": _TIMES,
    "dateFormat": _TIMES,
    "earliestYear": _TIMES,
    "timeZone": _TIMES,
    "listSeparator": _LISTS,
    "targetEntityType": _REFERENCES,
    "by": _REFERENCES,
}
_TYPE_NAMES = {
    _NUMBERS: re.compile(r"(array<)?(int|integer|float|double)>?\Z"),
    _TIMES: re.compile(r"(array<)?\\?DateTime"),
    _LISTS: re.compile("array"),
}


class _Property(NamedTuple):
    place: Place
    settings: Mapping[str, Any]
    holds: set[str]


def idle_conversions(step: MappingStep) -> dict[str, str]:
    """As `Step.idle_options` gives them."""
    held = {kind for each in _properties(step) for kind in each.holds}
    return {
        key: f"It is for {kind}, and no mapped property is declared to hold those."
        for key, kind in _IS_FOR.items()
        if kind in (_NUMBERS, _TIMES) and kind not in held
    }


def refuse_idle_conversions(step: MappingStep, refusals: Refusals) -> None:
    """Those that single properties set."""
    for place, settings, holds in _properties(step):
        for key, kind in _IS_FOR.items():
            if settings.get(key) and kind not in holds:
                why = f"It is for properties that are declared to hold {kind}."
                refusals.add(place / key, f"This has no effect. {why}")
        target = settings.get("targetEntityType")
        if target and _REFERENCES in holds and target not in step.model.node_types:
            refusals.add(place / "targetEntityType", f"{target!r} is not declared.")


def _properties(step: MappingStep) -> Iterator[_Property]:
    node_types, related = step.model.node_types, step.options.related_entity_mappings
    entities: list[tuple[Place, EntitySettings | MappingOptions]] = [
        (step.place, step.options),
        *((step.place / "relatedEntityMappings" / str(i), x) for i, x in enumerate(related)),
    ]
    for place, entity in entities:
        variants = [(place / "variants" / str(i), x) for i, x in enumerate(entity.variants)]
        for at, entries in [(place, entity.properties), *((p, x.properties) for p, x in variants)]:
            for name, entry in entries.items():
                settings = entry if isinstance(entry, dict) else {}
                holds = _holds(node_types[entity.target_entity_type], name, settings, node_types)
                yield from _with_parts(_Property(at / "properties" / name, settings, holds))


def _with_parts(whole: _Property) -> Iterator[_Property]:
    """The parts of a structured value have no declared types, so nothing converts them."""
    yield whole
    for name, entry in (whole.settings.get("properties") or {}).items():
        if isinstance(entry, dict):
            yield from _with_parts(_Property(whole.place / "properties" / name, entry, set()))


def _holds(
    node_type: NodeType, name: str, settings: Mapping[str, Any], node_types: NodeTypes
) -> set[str]:
    if name in node_type.properties:
        declared = node_type.properties[name].type
        return {
            k for k, pattern in _TYPE_NAMES.items() if declared and pattern.match(declared.name)
        }
    keys: set[str] = set()
    if by := settings.get("by"):
        keys = _holds(node_types[settings["targetEntityType"]], by, {}, node_types)
    return keys | {_LISTS, _REFERENCES}
