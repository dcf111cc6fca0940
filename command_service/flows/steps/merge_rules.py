"""Which values a merged entity keeps."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, field

from command_service.flows.steps.expressions import Expression
from command_service.flows.steps.mastered import digest
from command_service.flows.steps.match_rules import require_property
from command_service.flows.steps.times import instant, read_time
from treering._server.config.reading import Place, Settings
from treering.errors import InvalidArgumentException
from treering.flows import Content
from treering.model.node_types import NodeType
from treering.model.values import suggestion

_Count = Annotated[int, Meta(ge=1)]
_NUMBER = re.compile(r"\d+(\.\d+)?")


class SourceWeight(Settings, frozen=True, kw_only=True):
    source_name: str
    weight: float


class PriorityOrder(Settings, frozen=True, kw_only=True):
    sources: list[SourceWeight] = field(default_factory=list)
    length_weight: float = 0
    time_weight: float = 0


class _Choice(Settings, frozen=True, kw_only=True):
    max_values: _Count | None = None
    max_sources: _Count | None = None
    priority_order: PriorityOrder | None = None


class MergeStrategy(_Choice, frozen=True, kw_only=True):
    strategy_name: str
    default: bool = False


class MergeRule(_Choice, frozen=True, kw_only=True):
    entity_property_path: str
    merge_strategy_name: str = ""


class MergeSettings(Settings, frozen=True, kw_only=True):
    merge_rules: list[MergeRule] = field(default_factory=list)
    merge_strategies: list[MergeStrategy] = field(default_factory=list)
    # Over the envelope. Default: when a flow last changed the source.
    timestamp_path: str = ""


class Offer(NamedTuple):
    """A source's values at one point."""

    source: Content
    values: dict[str, Any]
    # Editors have put these in place of what was loaded.
    corrected: Collection[str] = ()


class MergeRules:
    def __init__(
        self,
        settings: MergeSettings,
        node_type: NodeType,
        place: Place,
        context: Any = None,
        prefers_corrections: bool = True,
    ) -> None:
        """`context` is whatever else the step gives to a merged entity."""
        self.digest = digest([settings, context, prefers_corrections])[:16]
        self._prefers_corrections = prefers_corrections
        self._node_type = node_type
        path = settings.timestamp_path
        self._timestamp = Expression(path, place / "timestampPath") if path else None
        strategies = {each.strategy_name: each for each in settings.merge_strategies}
        if len(strategies) < len(settings.merge_strategies):
            raise (place / "mergeStrategies").error("Two strategies have the same name.")
        if sum(each.default for each in strategies.values()) > 1:
            raise (place / "mergeStrategies").error("Only one can be the `default`.")
        self._default: _Choice = next((x for x in strategies.values() if x.default), _Choice())
        self._choices: dict[str, _Choice] = {}
        for index, rule in enumerate(settings.merge_rules):
            at, name = place / "mergeRules" / str(index), rule.merge_strategy_name
            require_property(rule.entity_property_path, node_type, at / "entityPropertyPath")
            if "." in rule.entity_property_path:
                raise (at / "entityPropertyPath").error("A structured value is merged as a whole.")
            if rule.entity_property_path in self._choices:
                raise (at / "entityPropertyPath").error("An earlier rule is for this property too.")
            if name and name not in strategies:
                problem = f"There is no strategy {name!r}.{suggestion(name, strategies)}"
                raise (at / "mergeStrategyName").error(problem)
            strategy = strategies.get(name, rule)
            self._choices[rule.entity_property_path] = _Choice(
                max_values=rule.max_values or strategy.max_values,
                max_sources=rule.max_sources or strategy.max_sources,
                priority_order=rule.priority_order or strategy.priority_order,
            )

    def merge(self, offers: Sequence[Offer]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """The values, and those for which a property that holds only one has no room."""
        times = {each.source.uri: self._time_of(each.source) for each in offers}
        order = {time: rank for rank, time in enumerate(sorted(set(times.values())), start=1)}
        recency = {uri: order[time] / len(order) for uri, time in times.items()}
        values: dict[str, Any] = {}
        alternatives: dict[str, list[Any]] = {}
        for name in sorted({name for each in offers for name in each.values}):
            having = [each for each in offers if name in each.values]
            choice = self._choices.get(name, self._default)
            ranked = _ranked(name, having, choice, recency)
            corrected = [each for each in having if name in each.corrected]
            if corrected and self._prefers_corrections:
                first = _ranked(name, corrected, choice, recency)
                ranked = [*first, *(x for x in ranked if x not in first)][: choice.max_values]
            if reference := self._node_type.references.get(name):
                values[name] = ranked[: reference.max_items]
            elif all(isinstance(each.values[name], list) for each in having):
                values[name] = ranked
            elif ranked:
                values[name] = ranked[0]
                alternatives |= {name: ranked[1:]} if ranked[1:] else {}
        return values, alternatives

    def _time_of(self, source: Content) -> float:
        """Or a number that rises with time, such as an edition's. Without any, it is the oldest."""
        found = source.context.metadata.get("createdOn")
        if self._timestamp:
            found = self._timestamp(source.envelope)
        if found in (None, ""):
            return -math.inf
        if isinstance(found, int | float) or _NUMBER.fullmatch(str(found)):
            return float(found)
        try:
            return (instant(found) or read_time(str(found))).timestamp()
        except ValueError:
            raise InvalidArgumentException(
                f"`timestampPath` finds {found!r:.80} in {source.uri}, which is no certain time. "
                "Map it to a `DateTime` property, and name that."
            ) from None


def _ranked(
    name: str, offers: list[Offer], choice: _Choice, recency: dict[str, float]
) -> list[Any]:
    priority = choice.priority_order or PriorityOrder()
    weights = {each.source_name: each.weight for each in priority.sources}

    def standing(offer: Offer) -> tuple[float, float]:
        sources = offer.source.envelope["headers"].get("sources") or ()
        return sum(weights.get(each.get("name"), 0) for each in sources), recency[offer.source.uri]

    backers: dict[bytes, list[tuple[float, float]]] = defaultdict(list)
    # One instant is one value, in the offset of the best source that has it.
    spellings: dict[datetime, Any] = {}
    for offer in sorted(offers, key=standing, reverse=True)[: choice.max_sources]:
        value = offer.values[name]
        items = value if isinstance(value, list) else [value]
        items = [spellings.setdefault(at, x) if (at := instant(x)) else x for x in items]
        for encoded in dict.fromkeys(msgspec.json.encode(x, order="sorted") for x in items):
            backers[encoded].append(standing(offer))
    lengths = {each: len(str(msgspec.json.decode(each))) for each in backers}
    longest = max(lengths.values(), default=0)

    def rank(encoded: bytes) -> tuple[float, float, float]:
        by_source = sum(weight for weight, _ in backers[encoded])
        newest = max(time for _, time in backers[encoded])
        by_length = priority.length_weight if lengths[encoded] == longest else 0
        return max(by_source, by_length, priority.time_weight * newest), by_source, newest

    best = sorted(backers, key=rank, reverse=True)[: choice.max_values]
    return [msgspec.json.decode(each) for each in best]
