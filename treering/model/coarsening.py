"""Makes a set of cache tags fit the limits, and gives up as little exactness as it can."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from treering import limits

# A tag's stand-in, which is flushed whenever the tag is, or None.
Coarser = Callable[[str], str | None]


def coarsened(tags: Collection[str], steps: Iterable[tuple[Coarser, int]]) -> set[str]:
    """Takes no more of the steps than it must. Each says how many tags are worth one stand-in."""
    # Each step starts from the original tag, which tells more than its stand-in.
    stand_ins = {tag: tag for tag in tags}
    uses = Counter(stand_ins.values())
    for coarser, least in steps:
        groups = defaultdict(list)
        for tag in stand_ins:
            if found := coarser(tag):
                groups[found].append(tag)
        for common, members in sorted(groups.items(), key=lambda each: (-len(each[1]), each[0])):
            leaving = Counter(stand_ins[tag] for tag in members)
            freed = sum(uses[tag] == count for tag, count in leaving.items() if tag != common)
            if freed + (common in uses) >= least:
                for tag, count in leaving.items():
                    uses[tag] -= count
                    if not uses[tag]:
                        del uses[tag]
                uses[common] += len(members)
                stand_ins.update(dict.fromkeys(members, common))
                if fit(uses):
                    return set(uses)
    return set(uses)


def fit(tags: Collection[str]) -> bool:
    count = len(tags)
    return count <= limits.CACHE_TAGS and sum(map(len, tags)) + count <= limits.CACHE_TAG_BYTES
