"""When two entities match. Every rule turns a value into keys, and matches on a shared one."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, product
from typing import Annotated, Any, Literal

from metaphone import doublemetaphone
from msgspec import UNSET, Meta, UnsetType, field

from command_service.flows.definitions.code import FlowFunction, load_function
from command_service.flows.steps.times import instant
from treering._server.config.reading import Place, Settings, Timeout
from treering._server.postgres.statements import as_json
from treering.errors import LimitExceeded
from treering.model.node_types import NodeType
from treering.model.values import suggestion

_MOST_KEYS = 1_000

# For each ruleset, a record's keys.
Keys = Sequence[frozenset[str]]


class MatchRule(Settings, frozen=True, kw_only=True):
    entity_property_path: str
    match_type: Literal["exact", "zip", "synonym", "doubleMetaphone", "custom"] = "exact"
    # Placeholders, which say nothing about who an entity is.
    never_match: list[str | int | float | bool] = field(default_factory=list)
    synonyms: list[list[str]] = field(default_factory=list)
    algorithm_module_path: str = ""
    timeout: Timeout | UnsetType = UNSET
    options: dict[str, Any] = field(default_factory=dict)


class Ruleset(Settings, frozen=True, kw_only=True):
    name: str = ""
    weight: Annotated[float, Meta(ge=0)]
    reduce: bool = False
    match_rules: Annotated[list[MatchRule], Meta(min_length=1)]


class Threshold(Settings, frozen=True, kw_only=True):
    threshold_name: str = ""
    score: Annotated[float, Meta(gt=0)]
    action: Literal["merge", "notify", "custom"]
    action_module_path: str = ""
    timeout: Timeout | UnsetType = UNSET


Rulesets = Annotated[list[Ruleset], Meta(min_length=1, max_length=12)]
Thresholds = Annotated[list[Threshold], Meta(min_length=1)]


def require_property(path: str, node_type: NodeType, place: Place) -> None:
    known = [*node_type.properties, *node_type.references]
    if (name := path.split(".")[0]) not in known:
        raise place.error(f"{node_type.name} has no property {name!r}.{suggestion(name, known)}")


class MatchRules:
    def __init__(
        self,
        rulesets: Rulesets,
        thresholds: Thresholds,
        node_type: NodeType,
        place: Place,
        timeout: float | None,
    ) -> None:
        """`timeout` is for the functions that have none of their own."""
        self._rulesets = rulesets
        self._thresholds = sorted(thresholds, key=lambda each: each.score, reverse=True)
        self.functions: list[FlowFunction] = []
        _require_effective(rulesets, thresholds, place)
        self._keyers = [
            [
                self._keyer(
                    rule,
                    node_type,
                    place / "matchRulesets" / str(i) / "matchRules" / str(j),
                    timeout,
                )
                for j, rule in enumerate(ruleset.match_rules)
            ]
            for i, ruleset in enumerate(rulesets)
        ]
        self.actions: dict[Threshold, FlowFunction] = {
            each: load_function(
                each.action_module_path,
                place / "thresholds" / str(index) / "actionModulePath",
                ("uri", "matches", "options", "database"),
                _timeout_of(each, place / "thresholds" / str(index), timeout),
            )
            for index, each in enumerate(thresholds)
            if each.action == "custom"
        }
        self.functions += self.actions.values()
        self._sufficient = self._smallest_sufficient_sets()
        if not self._sufficient:
            raise (place / "thresholds").error("All weights together reach no threshold.")

    def _keyer(
        self, rule: MatchRule, node_type: NodeType, place: Place, timeout: float | None
    ) -> Callable[[dict[str, Any]], frozenset[str]]:
        require_property(rule.entity_property_path, node_type, place / "entityPropertyPath")
        is_custom = rule.match_type == "custom"
        keys_of = self._custom(rule, place, timeout) if is_custom else _algorithm(rule, place)
        placeholders = {_plain(each) for each in rule.never_match}

        def keys(values: dict[str, Any]) -> frozenset[str]:
            found = _values_at(values, rule.entity_property_path.split("."))
            telling = (each for each in found if _plain(each) not in placeholders)
            return frozenset(str(key) for x in telling for key in keys_of(x) if not _is_empty(key))

        return keys

    def _custom(
        self, rule: MatchRule, place: Place, timeout: float | None
    ) -> Callable[[Any], Iterable[Any]]:
        at, timeout = place / "algorithmModulePath", _timeout_of(rule, place, timeout)
        code = load_function(rule.algorithm_module_path, at, ("value", "options"), timeout)
        code.require_takes(["options"] if rule.options else [], place)
        self.functions.append(code)
        return lambda value: _values_at(code(value=value, options=rule.options), [])

    def _smallest_sufficient_sets(self) -> list[tuple[int, ...]]:
        """A pair that reaches any threshold matches in all rulesets of one of these. So a weak
        rule, such as "same city", never yields candidates by itself."""
        adding = [index for index, each in enumerate(self._rulesets) if not each.reduce]
        found: list[tuple[int, ...]] = []
        for size in range(1, len(adding) + 1):
            for chosen in combinations(adding, size):
                is_enough = self._score(chosen) >= self._thresholds[-1].score
                if is_enough and not any(set(each) <= set(chosen) for each in found):
                    found.append(chosen)
        return found

    def _score(self, matching: Iterable[int]) -> float:
        rulesets = (self._rulesets[index] for index in matching)
        return round(sum(-x.weight if x.reduce else x.weight for x in rulesets), 9)

    def keys(self, values: dict[str, Any]) -> Keys:
        return [frozenset(_combined([keyer(values) for keyer in each])) for each in self._keyers]

    def candidate_keys(self, keys: Keys) -> list[str]:
        return [
            f"{chosen} {each}"
            for chosen in self._sufficient
            for each in _combined([keys[index] for index in chosen])
        ]

    def threshold(self, one: Keys, other: Keys) -> Threshold | None:
        pairs = enumerate(zip(one, other, strict=True))
        score = self._score(index for index, (a, b) in pairs if not a.isdisjoint(b))
        return next((each for each in self._thresholds if score >= each.score), None)


def _timeout_of(entry: MatchRule | Threshold, place: Place, usual: float | None) -> float | None:
    return usual if entry.timeout is UNSET else (place / "timeout").timeout(entry.timeout)


def _combined(choices: Sequence[frozenset[str]]) -> list[str]:
    if math.prod(map(len, choices)) > _MOST_KEYS:
        raise LimitExceeded(f"Its values combine to more than {_MOST_KEYS:,} match keys.")
    return sorted(as_json(each) for each in product(*choices))


def _require_effective(rulesets: Rulesets, thresholds: Thresholds, place: Place) -> None:
    for i, ruleset in enumerate(rulesets):
        for j, rule in enumerate(ruleset.match_rules):
            at = place / "matchRulesets" / str(i) / "matchRules" / str(j)
            for key, is_set, needed in (
                ("synonyms", rule.synonyms, "synonym"),
                ("algorithmModulePath", rule.algorithm_module_path, "custom"),
                ("options", rule.options, "custom"),
                ("timeout", rule.timeout is not UNSET, "custom"),
            ):
                if is_set and rule.match_type != needed:
                    raise (at / key).error(f"This has no effect without `matchType: {needed}`.")
    for index, each in enumerate(thresholds):
        at = place / "thresholds" / str(index)
        if each.action != "custom" and (each.action_module_path or each.timeout is not UNSET):
            key = "actionModulePath" if each.action_module_path else "timeout"
            raise (at / key).error("This has no effect without `action: custom`.")
        if any(earlier.score == each.score for earlier in thresholds[:index]):
            raise (at / "score").error("An earlier threshold has it too, and only one can act.")


def _algorithm(rule: MatchRule, place: Place) -> Callable[[Any], Iterable[Any]]:
    match rule.match_type:
        case "zip":
            # With or without the four further digits.
            return lambda value: [re.sub(r"\A(\d{5})[- ]?\d{4}\Z", r"\1", _plain(value))]
        case "doubleMetaphone":
            return lambda value: (
                doublemetaphone(_plain(value)) if _is_latin(value) else [_plain(value)]
            )
        case "synonym":
            if not rule.synonyms:
                raise (place / "synonyms").error("List groups such as `[[Street, St]]`.")
            groups: dict[str, list[str]] = {}
            for group in rule.synonyms:
                for word in group:
                    groups.setdefault(_plain(word), []).append(as_json(group))
            return lambda value: groups.get(_plain(value)) or [_plain(value)]
    return lambda value: [_plain(value)]


def _plain(value: Any) -> str:
    if moment := instant(value):
        return f"@{moment.timestamp()}"
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _is_empty(value: Any) -> bool:
    """Also text that shows nothing, and a structured value whose parts are all empty."""
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str):
        return all(each.isspace() or unicodedata.category(each) == "Cf" for each in value)
    return value is None


def _is_latin(value: Any) -> bool:
    """Double Metaphone hears nothing in other scripts."""
    return bool(re.search("[a-z]", _plain(value)))


def _values_at(value: Any, path: list[str]) -> list[Any]:
    if isinstance(value, list | tuple | set):
        return [found for each in value for found in _values_at(each, path)]
    if not path:
        return [] if _is_empty(value) else [value]
    return _values_at(value.get(path[0]), path[1:]) if isinstance(value, dict) else []
