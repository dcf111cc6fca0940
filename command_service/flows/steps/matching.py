"""Finding the groups of entities that belong together.

Only original records are compared, never merged ones. What was merged once stays together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from command_service.flows.jobs.scratch import Collector
from command_service.flows.steps.mastered import Mastered
from command_service.flows.steps.match_rules import MatchRules, Threshold
from command_service.flows.steps.merging import Action, ActionKind
from command_service.flows.steps.step import BatchWork, as_contents
from treering.errors import LimitExceeded
from treering.flows import Content

# A merge is one request, which editors have to wait for.
LARGEST_GROUP = 1_000


class Profile(msgspec.Struct, frozen=True, array_like=True):
    """All that matching needs to know of a record."""

    uri: str
    keys: list[frozenset[str]]
    merged_into: str
    # Records that share one of these were unmerged from each other.
    blocks: frozenset[str]


def profile_of(content: Content, rules: MatchRules, entities: Mastered) -> Profile:
    keys = list(rules.keys(entities.values(content)))
    return Profile(content.uri, keys, entities.merged_into(content), entities.blocks(content))


def index(profile: Profile, rules: MatchRules, collector: Collector, order: int) -> None:
    for key in _lookup_keys(profile, rules):
        collector.index(key, order, profile)


def _lookup_keys(profile: Profile, rules: MatchRules) -> list[str]:
    return [*rules.candidate_keys(profile.keys), *filter(None, [profile.merged_into])]


class Matcher:
    """For one batch."""

    def __init__(self, rules: MatchRules, entities: Mastered, work: BatchWork) -> None:
        self._rules = rules
        self._entities = entities
        self._work = work
        self._scratch = work.around.scratch
        self._buckets: dict[str, list[Profile]] = {}
        self._is_grouped: dict[str, bool] = {}
        self._profiles: dict[str, Profile] = {}
        self._oversized: set[str] = set()
        # By URI, the item that has found its group.
        self._finders: dict[str, int] = {}
        self.actions: dict[int, list[Action]] = defaultdict(list)

    def decide(self) -> list[Content]:
        """Fills `actions`, by item. Returns the output of custom actions."""
        self._work.each(self._add_profile)
        self._load_marks(self._profiles)
        open_ = [x for x in self._profiles.values() if not self._is_grouped[x.uri]]
        merged = [x.uri for x in self._work.content if x.uri not in self._profiles]
        self._load([*merged, *(key for x in open_ for key in _lookup_keys(x, self._rules))])
        return self._work.each(self._decide)

    def _add_profile(self, content: Content) -> list[Content]:
        if not self._entities.sources_of(content):
            self._profiles[content.uri] = profile_of(content, self._rules, self._entities)
        return []

    def _load(self, keys: Iterable[str]) -> None:
        found: dict[str, list[Profile]] = {x: [] for x in keys if x not in self._buckets}
        for key, body in self._scratch.bodies(found):
            found[key].append(msgspec.json.decode(body, type=Profile))
        self._buckets |= found
        self._load_marks(each.uri for bucket in found.values() for each in bucket)

    def _load_marks(self, uris: Iterable[str]) -> None:
        unknown = [each for each in uris if each not in self._is_grouped]
        marked = self._scratch.marked(self._scratch.plan, unknown)
        self._is_grouped |= {each: each in marked for each in unknown}

    def _bucket(self, key: str) -> list[Profile]:
        self._load([key])
        return self._buckets[key]

    def _decide(self, content: Content) -> list[Content]:
        actions = self.actions[content.item or 0]
        start = self._profiles.get(content.uri) or next(iter(self._bucket(content.uri)), None)
        if start is None:
            actions.append(Action(ActionKind.RETIRE, [content.uri]))
            return []
        if start.uri in self._finders:
            self._work.follows[content.item or 0] = self._finders[start.uri]
        if self._is_grouped[start.uri]:
            return []
        members, near = self._bounded_group_of(start)
        is_merged = len(members) > 1 or start.merged_into
        actions.append(Action(ActionKind.MERGE if is_merged else ActionKind.NONE, sorted(members)))
        output = []
        for threshold, uris in near.items():
            if not (others := sorted(uris - members)):
                continue
            if threshold.action == "notify":
                actions.append(Action(ActionKind.NOTIFY, sorted([*members, *others])))
            else:
                database = self._work.database(self._work.around.target)
                returned = self._rules.actions[threshold](
                    uri=start.uri, matches=others, options=self._work.options, database=database
                )
                output += as_contents(returned)
        self._is_grouped |= dict.fromkeys(members, True)
        self._finders |= dict.fromkeys(members, content.item or 0)
        self._work.marks[content.item or 0] = list(members)
        return output

    def _bounded_group_of(self, start: Profile) -> tuple[set[str], dict[Threshold, set[str]]]:
        if start.uri not in self._oversized:
            members, near = self._group_of(start)
            if len(members) <= LARGEST_GROUP:
                return members, near
            self._oversized |= members
        raise LimitExceeded(
            f"It would merge with more than {LARGEST_GROUP:,} others. "
            "Do they share a placeholder, such as n/a? List it in the rule's `neverMatch`."
        )

    def _group_of(self, start: Profile) -> tuple[set[str], dict[Threshold, set[str]]]:
        """All that are connected by matches that merge, and those that only come near."""
        members: set[str] = set()
        blocks: set[str] = set()
        to_visit: list[Profile] = []
        near: dict[Threshold, set[str]] = defaultdict(set)
        # Members leave these, so that many equal records cost their number, not its square.
        outside: dict[str, list[Profile]] = {}

        def admit(profile: Profile) -> None:
            former = self._bucket(profile.merged_into) if profile.merged_into else []
            unit = [profile, *(each for each in former if each.uri != profile.uri)]
            if all(blocks.isdisjoint(each.blocks) for each in unit):
                members.update(each.uri for each in unit)
                blocks.update(block for each in unit for block in each.blocks)
                to_visit.extend(unit)

        admit(start)
        for member in to_visit:
            for key in self._rules.candidate_keys(member.keys):
                candidates = outside[key] if key in outside else self._bucket(key)
                for other in candidates:
                    if other.uri in members or not member.blocks.isdisjoint(other.blocks):
                        continue
                    threshold = self._rules.threshold(member.keys, other.keys)
                    if threshold and threshold.action != "merge":
                        near[threshold].add(other.uri)
                    elif threshold and not self._is_grouped[other.uri]:
                        admit(other)
                outside[key] = [each for each in candidates if each.uri not in members]
        return members, near
