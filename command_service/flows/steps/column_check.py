"""Stops a mapping before it unsets a property because the column for it is gone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from command_service.flows.documents.last_source import LastSource, same
from command_service.flows.documents.nodes import values_by_point
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.columns import Column, Sightings, columns_of, refusal
from command_service.flows.steps.conversion import convert
from command_service.flows.steps.mapping_rules import EntityRules, PropertyRule
from command_service.flows.steps.step import BatchWork, Surroundings
from treering._server.graph.traversal import chunks
from treering.errors import TreeringError
from treering.flows import Content
from treering.model.points import Point

_CHUNK = 200
# Often one record each, which may well differ in their fields.
_DOCUMENTS = (".json", ".xml", ".xhtml")


class _Delivery(NamedTuple):
    """Records that one step has put out together."""

    step: str
    # Empty for this job. Of any other, only the records that it changed are known.
    job_id: str
    # Only of this job, and only if it has columns of its own.
    file: str = ""


class ColumnCheck:
    """Records of earlier files stay in staging with the columns that they had. So beside all
    records together, each step's latest delivery is judged by itself."""

    def __init__(self, entities: Sequence[EntityRules], step_name: str) -> None:
        self._columns = [column for each in entities for column in columns_of(each)]
        self._step_name = step_name
        self._all = Sightings()
        self._deliveries: dict[_Delivery, Sightings] = defaultdict(Sightings)
        self._times: dict[_Delivery, str] = {}

    def watching(self, around: Surroundings, sources: Iterable[Content]) -> Iterator[Content]:
        for delivery, source in _with_deliveries(around, sources):
            self._all.add(source.instance, self._columns)
            self._deliveries[delivery].add(source.instance, self._columns)
            self._times[delivery] = str(source.context.metadata.get("createdOn", ""))
            yield source

    def lacking(
        self, around: Surroundings, sources: Callable[[], Iterable[Content]]
    ) -> list[Column]:
        """Once all sources have been watched."""
        if everywhere := self._all.lacking(self._columns):
            return everywhere
        in_order = sorted(self._times, key=lambda each: (not each.job_id, self._times[each]))
        latest = {each.step: each.job_id for each in in_order}
        of_properties = [each for each in self._columns if each.target]
        suspects = {
            delivery: lacking
            for delivery in in_order
            if delivery.job_id == latest[delivery.step]
            and (lacking := self._deliveries[delivery].lacking(of_properties))
        }
        # A few records may well lack what others have, as long as nothing is lost by that.
        harmful: set[Column] = set()
        for chunk in chunks(_with_deliveries(around, sources()) if suspects else (), _CHUNK):
            cases = [(x, source) for delivery, source in chunk for x in suspects.get(delivery, ())]
            harmful.update(self._harmful(around, [x for x in cases if x[0] not in harmful]))
        return [each for each in self._columns if each in harmful]

    def _harmful(
        self, around: Surroundings, cases: Sequence[tuple[Column, Content]]
    ) -> Iterator[Column]:
        targets = []
        for column, source in cases:
            with suppress(TreeringError):
                targets += [(column, *each) for each in column.entity.targets(source)]
        stored = around.target.get_all(uri for _, uri, _ in targets)
        for column, uri, record in targets:
            assert column.target
            point, name = column.target
            rule = column.entity.by_point[point][name]
            if uri in stored and self._would_change(stored[uri], point, name, rule, record):
                yield column

    def _would_change(
        self, entity: Content, point: Point, name: str, rule: PropertyRule, record: object
    ) -> bool:
        try:
            value = rule.evaluate(record)
            value = convert(value, rule.type, rule.spelling) if rule.type else value or None
        except (ValueError, TreeringError):
            # Its item will fail.
            return False
        last = LastSource(entity.uri, entity.context.metadata)
        if given := last.given(self._step_name, point, name):
            return last.digest(name, value) not in given
        return not same(value, values_by_point(entity).get(point, {}).get(name))

    # Where users' code alters the input, it may add the columns, so only batches can tell.

    def put_off(self, lacking: Iterable[Column], collector: Collector) -> None:
        for each in lacking:
            collector.index(self._key(each), 0)

    def require_in_batch(self, work: BatchWork) -> None:
        scratch, keys = work.around.scratch, {self._key(x): x for x in self._columns}
        put_off = scratch.last_items(keys).keys() - scratch.marked(scratch.plan, keys)
        columns, sightings = [x for key, x in keys.items() if key in put_off], Sightings()
        for each in work.content if columns else ():
            sightings.add(each.instance, columns)
        if lacking := sightings.lacking(columns):
            raise refusal(lacking)
        for each in work.content if sightings.found else ():
            work.marks[each.item or 0] = [self._key(x) for x in sightings.found]

    def _key(self, column: Column) -> str:
        """No URI has a NUL."""
        return f"\0column {self._columns.index(column)}"


def _with_deliveries(
    around: Surroundings, sources: Iterable[Content]
) -> Iterator[tuple[_Delivery, Content]]:
    for chunk in chunks(sources, _CHUNK, _CHUNK):
        own = around.scratch.marked(around.source.workspace_name, (each.uri for each in chunk))
        items = {number: Item(x.uri) for number, x in enumerate(chunk) if x.uri in own}
        files = {x.uri: x.file for x in around.scratch.located(items, around.load_plans).values()}
        for each in chunk:
            stamps = each.context.metadata
            step = f"{stamps.get('createdInFlow')}/{stamps.get('createdByStep')}"
            if (file := files.get(each.uri)) is None:
                yield _Delivery(step, str(stamps.get("createdByJob"))), each
            else:
                yield _Delivery(step, "", "" if file.lower().endswith(_DOCUMENTS) else file), each
