"""What interceptors and hooks have made of each item's output, so that the counts are true."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence

from command_service.flows.steps.step import BatchWork
from treering.flows import Content


def accounted_for(
    contents: list[Content], made: Sequence[tuple[int, str]], work: BatchWork, items: Container[int]
) -> list[Content]:
    """`made` has the item and URI of each document as the step had put it out."""
    for each in contents:
        if not _has_uri(each) and each.item is not None and each.item in items:
            work.failures[each.item] = f"Its output has {each.uri!r:.80} for a URI."
    contents = [x for x in contents if _has_uri(x) and x.item not in work.failures]
    added = [each for each in contents if each.item not in items]
    remaining = {(each.item, each.uri) for each in contents}
    vacant: dict[str, list[int]] = defaultdict(list)
    for number, uri in made:
        if (number, uri) not in remaining and number in items and number not in work.failures:
            vacant[str(uri)].append(number)
    # A new object at the URI of one that has gone stands for that one.
    for each in reversed(added):
        if vacant[each.uri] and not each.delete:
            each.item = vacant[each.uri].pop()
    left = {each.item for each in contents}
    work.skipped |= {x for x, _ in made if x in items and x not in left and x not in work.deferred}
    return _without_replaced(contents, items)


def _has_uri(content: Content) -> bool:
    return bool(content.uri) and isinstance(content.uri, str)


def _without_replaced(contents: list[Content], items: Container[int]) -> list[Content]:
    """Of an item's document and an added one, the later counts. But an added deletion is meant
    for the stored version, which the item replaces."""
    yielded = {each.uri for each in contents if each.item in items}
    contents = [x for x in contents if x.item in items or not (x.delete and x.uri in yielded)]
    last = {each.uri: each for each in contents}
    return [
        each
        for each in contents
        if last[each.uri] is each or (each.item in items and last[each.uri].item in items)
    ]
