"""Items of one step that yield the same URI.

The first to be written claims the URI, in the transaction of its batch, so the claims outlast a
takeover. Later items are judged by what they have come to after all of the step's code has run.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.flows.documents.changes import Change, enveloped
from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.jobs.scratch import Claim, Item
from command_service.flows.steps.mastered import digest
from command_service.flows.steps.step import BatchWork
from treering.flows import Content

_ADVICE = "To say which one counts, set `onDuplicate` to `first` or `last`."


class Duplicates:
    """For one batch."""

    def __init__(self, work: BatchWork, items: Mapping[int, Item], policy: str) -> None:
        self._work = work
        self._items = items
        self._policy = policy
        self._earlier: dict[str, Claim] = {}
        # By URI, the batch's own claims, with what they stand for.
        self._own: dict[str, tuple[Claim, Content]] = {}
        # By item, to be stored for those that are written.
        self.claims: dict[int, dict[str, Claim]] = defaultdict(dict)

    def resolved(self, contents: list[Content], dealt_with: Collection[str]) -> list[Content]:
        """`dealt_with` are the URIs whose stored documents the step's code has taken care of."""
        by_item: dict[int, list[Content]] = defaultdict(list)
        for each in contents:
            if each.item in self._items and each.item not in self._work.deferred:
                by_item[each.item or 0].append(each)
        if self._policy == "last":
            return self._keeping_last(contents, by_item)
        uris = {each.uri for own in by_item.values() for each in own}
        if self._policy == "fail":
            uris -= set(dealt_with)
        self._earlier = self._work.around.scratch.claims(uris)
        outcomes = {k: v for item in by_item.items() for k, v in self._judged(*item).items()}
        return [kept for each in contents if (kept := outcomes.get(id(each), each))]

    def _keeping_last(
        self, contents: list[Content], by_item: dict[int, list[Content]]
    ) -> list[Content]:
        last = {each.uri: each for own in by_item.values() for each in own}
        replaced = {id(x) for own in by_item.values() for x in own if last[x.uri] is not x}
        self._work.skipped |= {n for n, own in by_item.items() if replaced >= set(map(id, own))}
        return [each for each in contents if id(each) not in replaced]

    def _judged(self, number: int, contents: list[Content]) -> dict[int, Content | None]:
        """By id, what is written in place of each of the item's documents."""
        item, losses = self._items[number], 0
        outcomes: dict[int, Content | None] = {}
        claimed: dict[str, tuple[Claim, Content]] = {}
        for each in contents:
            if not (values := _values_digest(each)):
                continue
            claim, first = (
                claimed.get(each.uri)
                or self._own.get(each.uri)
                or (self._earlier.get(each.uri), None)
            )
            # A deferred item has its turn after some that come later.
            is_ahead = claim and 0 < number < claim.item
            if not claim or (is_ahead and (self._policy == "first" or claim.digest == values)):
                claimed[each.uri] = Claim(number, values, item.file or item.uri, item.line), each
            elif claim.digest == values:
                # The first may yet be refused, for another of its documents.
                outcomes[id(each)] = first and replace(first, item=number)
            elif self._policy == "first":
                outcomes[id(each)], losses = None, losses + 1
            else:
                self._work.failures[number] = _conflict(each.uri, claim, number)
                self._work.late_failures.add(number)
                return dict.fromkeys(map(id, contents))
        if losses == len(contents):
            self._work.skipped.add(number)
        self._own |= claimed
        for kept in filter(None, (outcomes.get(id(each), each) for each in contents)):
            if kept.uri in self._own:
                self.claims[number][kept.uri] = self._own[kept.uri][0]
        return outcomes


def states_of(contents: Sequence[Content]) -> set[tuple[str, str]]:
    return {(str(each.uri), _values_digest(each)) for each in contents}


def taken_care_of(
    met: set[str],
    before: set[tuple[str, str]],
    after: Sequence[Content],
    saved: Sequence[Change],
    stored: StoredDocuments,
) -> set[str]:
    """Of the documents that one call of users' code has met, those that it has changed or copied,
    or for which it has changed the batch, as by adding up. To look at one is not enough."""
    if not met:
        return set()
    documents = [each[1] for each in saved if isinstance(each, tuple)]
    documents += [x for x in after if (str(x.uri), _values_digest(x)) not in before]
    changed = met & {str(each.uri) for each in documents}
    if not (documents and (rest := met & {str(each.uri) for each in after} - changed)):
        return changed
    copies = [set(_leaves(each.value)) for each in documents]
    old = {uri: set(_leaves(each.instance)) for uri, each in stored.get_all(rest).items()}
    return changed | {uri for uri, values in old.items() if any(values <= x for x in copies)}


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield str(value)


def _values_digest(content: Content) -> str:
    """Empty if it has no values, or none that can be stored, which its write will report."""
    if content.delete or content.value is None:
        return ""
    try:
        return digest(enveloped(content.value)["envelope"]["instance"])
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError):
        return ""


def _conflict(uri: str, claim: Claim, number: int) -> str:
    if claim.item == number:
        return f"It yields {uri} twice, with different values. {_ADVICE}"
    other = f"{claim.source}, line {claim.line}" if claim.line else claim.source
    return (
        f"It has the same key as {other}, but other values, so this duplicate of {uri} "
        f"is not written. {_ADVICE}"
    )
