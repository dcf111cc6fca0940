"""From records to entities: ordinary nodes, with variants and references."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from command_service.flows.documents.nodes import (
    INCOMPLETE,
    STAGING,
    copied,
    is_incomplete,
    merged_into,
)
from command_service.flows.jobs.scratch import Collector
from command_service.flows.steps.column_check import ColumnCheck
from command_service.flows.steps.columns import refusal
from command_service.flows.steps.conversion import as_list, convert
from command_service.flows.steps.mapping_rules import (
    EntityRules,
    EntitySettings,
    MappingOptions,
    PropertyRule,
)
from command_service.flows.steps.step import BatchWork, Step, Surroundings, item_for
from treering._server.config.reading import Place
from treering._server.graph.records import Aggregate
from treering._server.postgres.statements import as_json
from treering.errors import InvalidArgumentException, TreeringError
from treering.flows import Content, Context, document_id
from treering.model.documents import METADATA, URI
from treering.model.points import Point


class _NoTarget(ValueError):
    """A key of a reference that no node has, at least so far."""


class MappingStep(Step):
    options_type = MappingOptions
    options: MappingOptions
    default_source = STAGING

    def set_up(self) -> None:
        self.source_query()
        options, related = self.options, self.place / "relatedEntityMappings"
        mappings: list[tuple[EntitySettings | MappingOptions, Place]] = [
            *((each, related / str(i)) for i, each in enumerate(options.related_entity_mappings)),
            (options, self.place),
        ]
        self._entities = [
            EntityRules(
                each,
                self.entity_type(each.target_entity_type, place / "targetEntityType"),
                options,
                self.model,
                place,
            )
            for each, place in mappings
        ]
        self._columns = ColumnCheck(self._entities, self.full_name)
        # Of the batch in progress.
        self._related_uris: set[str] = set()
        self._candidates: dict[str, list[Aggregate]] = {}

    def collect(self, around: Surroundings, collector: Collector) -> None:
        may_share_uris = any(each.uri for each in self._entities)
        for content in self._columns.watching(around, self.sources(around, collector)):
            number = collector.add(item_for(content))
            # An expression that fails here fails again in its batch, where it is reported.
            with suppress(TreeringError):
                for uri, _, _ in self._targets(content) if may_share_uris else ():
                    collector.index(uri, number)
        lacking = self._columns.lacking(around, lambda: self.sources(around, collector))
        if lacking and not self.configured.alters_input:
            raise refusal(lacking)
        self._columns.put_off(lacking, collector)

    @property
    def on_duplicate(self) -> str | None:
        may_share_uris = self.configured.has_extensions or any(x.uri for x in self._entities)
        return self.options.on_duplicate if may_share_uris else None

    def takes_configured_context(self, content: Content) -> bool:
        return content.uri not in self._related_uris

    def _targets(self, source: Content) -> Iterator[tuple[str, EntityRules, Any]]:
        for rules in self._entities:
            yield from ((uri, rules, record) for uri, record in rules.targets(source))

    def run(self, work: BatchWork) -> list[Content]:
        self._related_uris, self._candidates = set(), {}
        if self.configured.alters_input:
            self._columns.require_in_batch(work)

        def map_all(source: Content) -> list[Content]:
            targets = list(self._targets(source))
            work.aims[source.item or 0] = [uri for uri, _, _ in targets]
            return [self._map(work, source, *each) for each in targets]

        output = work.each(map_all)
        return self.without_superseded(work, self._holding_back_deferred(work, output))

    def _holding_back_deferred(self, work: BatchWork, output: list[Content]) -> list[Content]:
        """A deferred item may yet fail, so nothing of it shows. Its new entities are written as
        incomplete, because their targets may in turn refer to them."""
        early = [each for each in output if each.item in work.deferred]
        stored = work.around.target.get_all(each.uri for each in early)
        complete = {uri for uri, each in stored.items() if not is_incomplete(each)}
        complete |= {each.uri for each in output if each.item not in work.deferred}
        for each in early:
            self._make_incomplete(each)
        return [x for x in output if x.item not in work.deferred or x.uri not in complete]

    def _make_incomplete(self, entity: Content) -> None:
        """Without any references, so that it is the same however many targets exist."""
        entity.context.collections.append(INCOMPLETE)
        title, variants = entity.instance["info"]["title"], entity.instance["variants"]
        for values in (entity.instance[title], *(each["properties"] for each in variants)):
            for name in self.model.node_types[title].references:
                values.pop(name, None)

    def _map(
        self, work: BatchWork, source: Content, uri: str, rules: EntityRules, record: Any
    ) -> Content:
        problems: list[str] = []
        own = {x: self._values(work, source, rules, x, record, problems) for x in rules.by_point}
        if problems and self.options.validate_entity != "accept":
            raise InvalidArgumentException(" ".join(problems))
        base, title = own.pop(rules.point), rules.node_type.name
        sourcing = _sourcing(rules.by_point[rules.point], record, base)
        inherited = {name: sourcing.get(name, {}) | {"inherited": True} for name in base}
        variants = [
            {
                "point": point,
                "properties": base | values,
                "sourcing": {k: v for k, v in inherited.items() if k not in values}
                | _sourcing(rules.by_point[point], record, values),
                "create": not values or any(each not in (None, []) for each in values.values()),
            }
            for point, values in own.items()
        ]
        info = {"title": title, "parent": rules.parent, "point": rules.point}
        parts = copied(source.envelope) | {
            "instance": {"info": info, title: base, "variants": variants, "sourcing": sourcing},
            "attachments": source.value if self.options.attach_source_document else None,
        }
        if problems:
            parts["headers"] = parts["headers"] | {"datahub": {"validationErrors": problems}}
        context = Context(collections=list(rules.collections), metadata=self.provenance(source))
        context.permissions = copied(self.permissions or source.context.permissions)
        if rules is not self._entities[-1]:
            self._related_uris.add(uri)
        return Content(uri, {"envelope": parts}, context)

    def _values(
        self,
        work: BatchWork,
        source: Content,
        rules: EntityRules,
        point: Point,
        record: Any,
        problems: list[str],
    ) -> dict[str, Any]:
        """A property that has a problem is left as it is."""
        values = {}
        for name, rule in rules.by_point[point].items():
            try:
                found = rule.evaluate(record)
                if rule.type:
                    value = convert(found, rule.type, rule.spelling)
                else:
                    keys = as_list(found, rule.spelling)
                    value = list(dict.fromkeys(self._target(work, rule, each) for each in keys))
                if rule.settings.required and value in (None, []):
                    raise ValueError(f"It is required, but `{rule.expression.text}` gave nothing.")
                values[name] = value
            except (ValueError, TreeringError) as problem:
                if isinstance(problem, _NoTarget) and self._may_come_later(work, rule):
                    work.deferred.add(source.item or 0)
                else:
                    problems.append(f"{name}: {problem}")
        return values

    def _may_come_later(self, work: BatchWork, rule: PropertyRule) -> bool:
        wanted = rule.settings.target_entity_type
        is_made_here = any(not wanted or x.node_type.is_of_type(wanted) for x in self._entities)
        return is_made_here and not work.is_second_round

    def _target(self, work: BatchWork, rule: PropertyRule, key: Any) -> str:
        """The id of the node that has the key or, if it was merged, of the merged one."""
        node_types, type_name = self.model.node_types, rule.settings.target_entity_type
        name = rule.settings.by or URI
        if rule.settings.by and (wanted := node_types[type_name].properties[name].type):
            key = convert(key, wanted, rule.spelling)
        if (asked := as_json({name: key})) not in self._candidates:
            self._candidates[asked] = work.around.target.nodes_with([{name: key}])[0]
        found = set()
        for aggregate in self._candidates[asked]:
            # An editor's copy of a document has its URI too.
            if not rule.settings.by and aggregate.id != document_id(str(key)):
                continue
            if not type_name or node_types.is_of_type(aggregate.node_type_name, type_name):
                for properties in (each.properties for each in aggregate.nodes.values()):
                    if properties.get(name) == key:
                        merged = merged_into(properties.get(METADATA, {}))
                        found.add(document_id(merged) if merged else aggregate.id)
        described = f"{type_name or 'document'} has the {rule.settings.by or 'URI'} {key!r:.80}"
        if not found:
            raise _NoTarget(f"No {described}.")
        if len(found) > 1:
            raise ValueError(f"More than one {described}.")
        return found.pop()


def _sourcing(
    rules: Mapping[str, PropertyRule], record: Any, names: Iterable[str]
) -> dict[str, dict[str, Any]]:
    """What the writer has to know of these values, as for `Sourcing`."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name in names:
        if overwrite := (rule := rules[name]).settings.overwrite:
            found[name]["overwrite"] = overwrite
        if not rule.type:
            found[name]["keys"] = as_list(rule.evaluate(record), rule.spelling)
    return dict(found)
