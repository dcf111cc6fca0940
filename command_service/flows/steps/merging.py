"""Carrying out what matching has decided.

A merged entity is made from its sources alone, so the same sources always give the same entity.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any

from command_service.flows.documents.last_source import corrections_of
from command_service.flows.documents.nodes import (
    MISSING,
    copied,
    is_present,
    values_by_point,
)
from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.steps.mastered import Mastered, digest, sources_query
from command_service.flows.steps.merge_rules import MergeRules, Offer
from treering.flows import Content, Context, document_id, envelope
from treering.model.points import Point
from treering.model.record import Record

# The header that tells by which rules an entity was merged.
_RULES = "mergeRules"


class ActionKind(StrEnum):
    MERGE = "merge"
    NOTIFY = "notify"
    NONE = "none"
    # For a merged entity whose sources have all gone.
    RETIRE = "retire"


class Action(Record, frozen=True):
    action: ActionKind
    uris: list[str]


class Merger:
    """For the actions of one batch, whose documents it reads in a few round trips."""

    def __init__(self, entities: Mastered, stored: StoredDocuments, actions: list[Action]) -> None:
        self._entities = entities
        self._stored = stored
        self._documents: dict[str, Content] = {}
        self._load(uri for each in actions for uri in each.uris)
        self._load(self._notification(x).uri for x in actions if x.action is ActionKind.NOTIFY)
        self._load([entities.merged_into(each) for each in self._documents.values()])
        self._load([uri for each in self._documents.values() for uri in entities.sources_of(each)])

    def _load(self, uris: Iterable[str]) -> None:
        self._documents |= self._stored.get_all({x for x in uris if x and x not in self._documents})

    def _present(self, uris: Iterable[str]) -> list[Content]:
        found = filter(None, map(self._documents.get, uris))
        return [each for each in found if is_present(each)]

    def _notification(self, action: Action) -> Content:
        return self._entities.note("notification", {"uris": action.uris, "status": "unread"})

    def is_in_effect(self, action: Action) -> bool:
        entities = self._entities
        match action.action:
            case ActionKind.NOTIFY:
                return self._notification(action).uri in self._documents
            case ActionKind.NONE:
                done = {entities.collection("mastered"), entities.collection("archived")}
                return all(done & set(x.context.collections) for x in self._present(action.uris))
            case ActionKind.MERGE:
                sources = self._present(action.uris)
                targets = {entities.merged_into(each) for each in sources}
                merged = self._present(targets) if len(targets) == 1 else []
                return any(x.envelope["headers"].get("merges") == _merges(sources) for x in merged)
        return False

    def carry_out(self, action: Action, rules: MergeRules) -> list[Content]:
        if action.action is ActionKind.MERGE:
            return self._merge(action, rules)
        if self.is_in_effect(action):
            return []
        if action.action is ActionKind.NOTIFY:
            return [self._notification(action)]
        if action.action is ActionKind.NONE:
            return [self._entities.in_role(each) for each in self._present(action.uris)]
        return [self._retire(each) for each in self._present(action.uris)]

    def _retire(self, merged: Content) -> Content:
        """Disabled like its sources, or removed like them."""
        merged.context.collections.append(MISSING)
        has_sources = self._stored.find_each([sources_query(merged.uri)])[0]
        return Content(merged.uri, None, merged.context, delete=not has_sources)

    def _sources(self, action: Action) -> list[Content]:
        """As things stand now: a summary may be older than another merge, or an unmerge."""
        entities, blocks = self._entities, set[str]()
        sources: dict[str, Content] = {}
        for content in self._present(action.uris):
            if content.uri in sources:
                continue
            earlier = self._documents.get(target := entities.merged_into(content))
            others = self._present(entities.sources_of(earlier) if earlier else ())
            unit = [content, *(each for each in others if entities.merged_into(each) == target)]
            if all(blocks.isdisjoint(entities.blocks(each)) for each in unit):
                sources |= {each.uri: each for each in unit}
                blocks.update(block for each in unit for block in entities.blocks(each))
        return [sources[uri] for uri in sorted(sources)]

    def _merge(self, action: Action, rules: MergeRules) -> list[Content]:
        entities, sources = self._entities, self._sources(action)
        sizes: dict[str, int] = defaultdict(int)
        for target in filter(None, map(entities.merged_into, sources)):
            sizes[target] += 1
        if len(sources) < 2 and not sizes:
            return [entities.in_role(each) for each in sources]
        uris = [each.uri for each in sources]
        # The largest of the earlier merges absorbs the others.
        uri = max(sorted(sizes), key=sizes.__getitem__, default=entities.note_uri("merged", uris))
        return [
            self._merged_entity(uri, sources, rules),
            *(entities.in_role(each, merged_into=uri) for each in sources),
            *(Content(each, delete=True) for each in sizes if each != uri),
            entities.note("auditing", {"action": "merge", "uri": uri, "sources": uris}),
        ]

    def _merged_entity(self, uri: str, sources: list[Content], rules: MergeRules) -> Content:
        entities, offers = self._entities, defaultdict[Point, list[Offer]](list)
        for each in sources:
            # Refuses a source of another type.
            entities.values(each)
            corrections = corrections_of(each)
            for point, values in values_by_point(each).items():
                offers[point].append(Offer(each, values, corrections[point]))
        merged = {point: rules.merge(each) for point, each in offers.items()}
        earlier = self._documents.get(uri)
        # What no source has any longer is unset. What only editors have set is not listed.
        gone = dict.fromkeys(earlier.envelope["headers"].get("mergedNames", ()) if earlier else ())
        main_values, listed = next(iter(merged.values()))[0], list[dict[str, Any]]()
        for point, (own, _) in merged.items():
            # A language that only some sources have gets what the others alone know.
            corrected = {name for each in offers[point] for name in each.corrected}
            inherited = {k: None if k in corrected else v for k, v in main_values.items()}
            values = gone | inherited | own
            sourcing = _sourcing(values, offers[point], is_variant=bool(listed))
            listed.append({"point": point, "properties": values, "sourcing": sourcing})
        first, *variants = listed
        ids, parents = (
            {document_id(x.uri) for x in sources},
            (x.instance["info"]["parent"] for x in sources),
        )
        # Below one of its sources, it would be hidden with that.
        info = sources[0].instance["info"] | {
            "parent": next((x for x in parents if x not in ids), None)
        }
        origins = (x for each in sources for x in each.envelope["headers"].get("sources") or ())
        headers = {
            "merges": _merges(sources),
            _RULES: rules.digest,
            "sources": list({digest(each): each for each in origins}.values()),
            "mergedNames": sorted({name for values, _ in merged.values() for name in values}),
            "alternatives": next(iter(merged.values()))[1],
        }
        main = {entities.title: first["properties"], "sourcing": first["sourcing"]}
        value = envelope({"info": info, **main, "variants": variants}, headers)
        triples = (x for each in sources for x in each.envelope["triples"] or ())
        value["envelope"]["triples"] = list({digest(each): each for each in triples}.values())
        collections = [entities.collection("merged"), entities.collection("mastered")]
        context = Context(collections=collections, permissions=_common_permissions(sources))
        return Content(uri, copied(value), context)


def is_merged_by(merged: Content, rules: MergeRules) -> bool:
    return bool(merged.envelope["headers"].get(_RULES) == rules.digest)


def _sourcing(names: Iterable[str], offers: Sequence[Offer], is_variant: bool) -> dict[str, Any]:
    """That another of the same values has become the best is no change in the sources. The writer
    takes `inherited` back wherever a variant has a value of its own."""
    return {
        name: {
            "keys": sorted({digest(each.values[name]) for each in offers if name in each.values}),
            "inherited": is_variant,
        }
        for name in names
    }


def _merges(sources: Sequence[Content]) -> list[dict[str, str]]:
    """The digest tells a later run whether a source has changed."""
    return [{"uri": each.uri, "digest": digest(each.value)[:16]} for each in sources]


def _common_permissions(sources: Sequence[Content]) -> dict[str, list[str]]:
    """A role may do with the merged entity what it may do with each restricted source.

    A role that is left with nothing stays listed, so that the entity does not look unrestricted.
    """
    restricted = [each.context.permissions for each in sources if each.context.permissions]
    return {
        role: sorted(set.intersection(*(set(each.get(role, ())) for each in restricted)))
        for role in {role for each in restricted for role in each}
    }
