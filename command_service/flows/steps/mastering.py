"""The matching step, the merging step, and the mastering step that is both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, count, takewhile

import msgspec

from command_service.flows.definitions.code import FlowFunction
from command_service.flows.documents.last_source import corrections_of
from command_service.flows.documents.nodes import FINAL, entity_type_of, is_present
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.mastered import Mastered
from command_service.flows.steps.match_rules import MatchRules, Rulesets, Thresholds
from command_service.flows.steps.matching import Matcher, index, profile_of
from command_service.flows.steps.merge_rules import (
    MergeRule,
    MergeRules,
    MergeSettings,
    MergeStrategy,
)
from command_service.flows.steps.merging import Action, ActionKind, Merger, is_merged_by
from command_service.flows.steps.step import BatchWork, Options, Step, Surroundings
from command_service.flows.steps.timekeeper import item_failure
from treering._server.config.reading import Place, Settings
from treering.flows import Content, Query
from treering.model.values import parse, printable

_SUMMARY = "summary"


class MatchSettings(Settings, frozen=True, kw_only=True):
    match_rulesets: Rulesets
    thresholds: Thresholds


class _EntityOptions(Options, frozen=True, kw_only=True):
    target_entity_type: str


class MatchingOptions(_EntityOptions, frozen=True, kw_only=True):
    match_rulesets: Rulesets
    thresholds: Thresholds


class MergingOptions(_EntityOptions, frozen=True, kw_only=True):
    merge_rules: list[MergeRule] = msgspec.field(default_factory=list)
    merge_strategies: list[MergeStrategy] = msgspec.field(default_factory=list)
    timestamp_path: str = ""


class MasteringOptions(_EntityOptions, frozen=True, kw_only=True):
    match_options: MatchSettings
    merge_options: MergeSettings = msgspec.field(default_factory=MergeSettings)


class _EntityStep(Step):
    options: _EntityOptions
    owns_mastering = True

    def set_up(self) -> None:
        name = self.options.target_entity_type
        self.node_type = self.entity_type(name, self.place / "targetEntityType")
        self.entities = Mastered(name)
        databases = {self.options.source_database or FINAL, self.options.target_database or FINAL}
        if len(databases) > 1:
            raise (self.place / "targetDatabase").error("It must be the `sourceDatabase` here.")

    def takes_configured_context(self, content: Content) -> bool:
        """Not the sources, whose collections belong to the step that maps them."""
        if content.value is None:
            return False
        is_summary = self.entities.collection(_SUMMARY) in content.context.collections
        return is_summary or bool(entity_type_of(content.instance, self.model.node_types))

    def merged_entities(self, around: Surroundings, collector: Collector) -> Iterator[Content]:
        for chunk in around.source.scan(Query(collections=[self.entities.collection("merged")])):
            collector.check()
            yield from filter(is_present, chunk)

    def merge_rules(self, settings: MergeSettings, place: Place) -> MergeRules:
        options = self.options
        given = [options.collections, options.additional_collections, options.headers]
        context = [*given, self.permissions]
        return MergeRules(settings, self.node_type, place, context, options.overwrite != "always")


class _FindingMatches(_EntityStep):
    match_rules: MatchRules

    def _all_of_type(self) -> Query:
        return Query(envelope={"instance": {"info": {"title": self.entities.title}}})

    def source_query(self) -> Query:
        return self.options.source_query or self._all_of_type()

    def functions(self) -> list[FlowFunction]:
        return [*super().functions(), *self.match_rules.functions]

    def collect(self, around: Surroundings, collector: Collector) -> None:
        failed = self._index_all(around, collector)
        for content in self.sources(around, collector):
            if content.uri not in failed and not self.entities.sources_of(content):
                collector.add(Item(content.uri))
        # Each merged entity is looked at, because it may have lost a source.
        for content in self.merged_entities(around, collector):
            collector.add(Item(content.uri))

    def _index_all(self, around: Surroundings, collector: Collector) -> set[str]:
        """Returns the URIs of the records that have failed."""
        failed, order = set(), count()

        def add(content: Content) -> None:
            if not self.entities.sources_of(content):
                profile = profile_of(content, self.match_rules, self.entities)
                index(profile, self.match_rules, collector, next(order))

        def fail(content: Content, error: Exception) -> None:
            failed.add(content.uri)
            collector.add(Item(content.uri, error=printable(item_failure(error))))

        for chunk in around.source.scan(self._all_of_type()):
            collector.check()
            around.timekeeper.each(filter(is_present, chunk), add, fail)
            around.timekeeper.require_patience()
        return failed


class MatchingStep(_FindingMatches):
    options_type = MatchingOptions
    options: MatchingOptions

    def idle_options(self) -> Iterator[tuple[str, str]]:
        yield from super().idle_options()
        yield "overwrite", "A matching step changes no entity."

    def set_up(self) -> None:
        super().set_up()
        rulesets, thresholds = self.options.match_rulesets, self.options.thresholds
        self.match_rules = MatchRules(
            rulesets, thresholds, self.node_type, self.place, self.configured.timeout
        )

    def run(self, work: BatchWork) -> list[Content]:
        matcher = Matcher(self.match_rules, self.entities, work)
        output = matcher.decide()
        actions = [x for n, each in matcher.actions.items() if n not in work.failures for x in each]
        merger = Merger(self.entities, work.around.source, actions)
        if due := [each for each in actions if not merger.is_in_effect(each)]:
            output.append(self.entities.note(_SUMMARY, {"actions": msgspec.to_builtins(due)}))
        return output


class MergingStep(_EntityStep):
    options_type = MergingOptions
    options: MergingOptions

    def set_up(self) -> None:
        super().set_up()
        settings = MergeSettings(
            merge_rules=self.options.merge_rules,
            merge_strategies=self.options.merge_strategies,
            timestamp_path=self.options.timestamp_path,
        )
        self._merge_rules = self.merge_rules(settings, self.place)

    def source_query(self) -> Query:
        given = self.options.source_query or Query()
        collections = [*given.collections, self.entities.collection(_SUMMARY)]
        return msgspec.structs.replace(given, collections=collections)

    def collect(self, around: Surroundings, collector: Collector) -> None:
        """An item's `record` has where it stems from, and how many entities it concerns."""
        for summary in self.sources(around, collector):
            origin = [summary.context.metadata.get(x) for x in ("createdByJob", "createdByStep")]
            collector.add(Item(summary.uri, record=[origin, _size_of(summary)]))
        # Matching reports only what has changed, and cannot know of merge rules or editors.
        for merged in self.merged_entities(around, collector):
            is_own = merged.context.metadata.get("createdByStep") == self.configured.name
            is_in_scope = is_own or self.options.source_query is None
            is_edited = any(corrections_of(merged).values())
            if is_in_scope and (is_edited or not is_merged_by(merged, self._merge_rules)):
                collector.add(Item(merged.uri, record=[[], len(self.entities.sources_of(merged))]))

    def how_many_fit(self, items: Sequence[Item]) -> int:
        """`batchSize` counts entities. Summaries of different runs may overlap, so each has to
        see what the other has written."""
        alike = takewhile(lambda x: x.record and x.record[0] == items[0].record[0], items)
        sizes = accumulate(each.record[1] for each in alike)
        return max(1, sum(size <= self.batch_size for size in sizes))

    def read(self, around: Surroundings, items: Sequence[Item]) -> list[Content]:
        def as_summary(content: Content) -> Content:
            if not (sources := self.entities.sources_of(content)):
                return content
            actions = msgspec.to_builtins([Action(ActionKind.MERGE, sources)])
            summary = self.entities.note(_SUMMARY, {"actions": actions})
            return msgspec.structs.replace(summary, item=content.item)

        return [as_summary(each) for each in super().read(around, items)]

    def run(self, work: BatchWork) -> list[Content]:
        def consume(summary: Content) -> Iterator[Content]:
            actions = parse(summary.instance["actions"], list[Action])
            merger = Merger(self.entities, work.around.source, actions)
            for action in actions:
                yield from merger.carry_out(action, self._merge_rules)
            yield Content(summary.uri, delete=True)

        return work.each(consume)


def _size_of(summary: Content) -> int:
    """Users' code may have spoilt it, which then fails its own item."""
    try:
        return sum(len(each["uris"]) for each in summary.instance["actions"])
    except (KeyError, TypeError):
        return 1


class MasteringStep(_FindingMatches):
    options_type = MasteringOptions
    options: MasteringOptions

    def set_up(self) -> None:
        super().set_up()
        matching, place = self.options.match_options, self.place
        self.match_rules = MatchRules(
            matching.match_rulesets,
            matching.thresholds,
            self.node_type,
            place / "matchOptions",
            self.configured.timeout,
        )
        merging = self.options.merge_options
        self._merge_rules = self.merge_rules(merging, place / "mergeOptions")

    def run(self, work: BatchWork) -> list[Content]:
        matcher = Matcher(self.match_rules, self.entities, work)
        output = matcher.decide()
        actions = [action for each in matcher.actions.values() for action in each]
        merger = Merger(self.entities, work.around.source, actions)

        def merge(content: Content) -> Iterator[Content]:
            for action in matcher.actions[content.item or 0]:
                yield from merger.carry_out(action, self._merge_rules)

        return [*work.each(merge), *output]
