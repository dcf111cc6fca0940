"""The promises. Each check yields a sentence for every breach that it finds."""

from bisect import bisect_right
from collections import Counter, defaultdict

from tests.chaos.hooks import tag_of
from tests.chaos.workload import FOLLOWERS, PUBLISHER, SUBSCRIBERS, pages_of


def nothing_is_lost(history, outcome):
    logged = {each.position: each.request_id for each in outcome.log}
    for request_id, (position, count) in history.acknowledged.items():
        if any(logged.get(position - back) != request_id for back in range(count)):
            yield f"{request_id} was acknowledged at {position}, but is not there in the log."


def nothing_is_doubled(history, outcome):
    ends = Counter(each.request_id for each in outcome.log if each.ends_request)
    sizes = Counter(each.request_id for each in outcome.log)
    for request_id, size in sizes.items():
        _, count = history.acknowledged.get(request_id, (0, size))
        if ends[request_id] > 1 or size > count:
            yield f"{request_id} is in the log {ends[request_id]} times, with {size} events."


def positions_have_no_gaps(history, outcome):
    yield from _differences("The log", [x.position for x in outcome.log], _up_to(outcome.head))


def reads_see_their_writes(history, outcome):
    for read in history.reads:
        if read.left < read.at_least:
            yield f"{read.writer} read its request {read.left} after {read.at_least} was answered."


def reads_see_whole_requests(history, outcome):
    ends = set(_request_ends(outcome))
    for read in history.reads:
        expected = bisect_right(history.positions[read.writer], read.position)
        if read.position not in ends or not read.left == read.right == expected:
            yield (
                f"At {read.position}, the pages of {read.writer} showed {read.left} and "
                f"{read.right}, where a whole request leaves both at {expected}."
            )


def projections_equal_a_replay(history, outcome):
    yield from _differences("The hook's table", sorted(outcome.witnessed), _up_to(outcome.head))
    for name in sorted(outcome.served.keys() | outcome.replayed.keys()):
        served, replayed = (each.get(name, {}) for each in (outcome.served, outcome.replayed))
        if served == replayed:
            continue
        yield f"{name} differs from a replay."
        if isinstance(served, Counter):
            rows = (list(Counter(each).elements()) for each in (served, replayed))
            yield from _differences("It", *rows)


def every_flush_arrives(history, outcome):
    sequences = [each.sequence for each in outcome.flushes]
    yield from _differences("The flush feed", sequences, _up_to(len(sequences)))
    flushed = defaultdict(list)
    for flush in outcome.flushes:
        flushed[flush.position] += flush.tags
    purged = Counter(history.purged_tags)
    for position in _request_ends(outcome):
        if (count := flushed[position].count(tag_of(position))) != 1:
            yield f"The request at {position} was flushed {count} times."
        elif (count := purged[tag_of(position)]) < 2:
            yield f"The request at {position} was purged {count} times, not twice."
    for read in history.reads:
        for position in history.positions[read.writer][read.left : read.left + 1]:
            if read.tags.isdisjoint(flushed[position]):
                yield f"The request at {position} left a read from {read.position} in caches."
    for follower in FOLLOWERS:
        if history.flushes[follower] != outcome.flushes:
            heard = len(history.flushes[follower])
            yield f"The {heard} flushes that {follower} heard are not the feed's {len(sequences)}."


def every_message_arrives(history, outcome):
    expected = {None: _request_ends(outcome), PUBLISHER: _up_to(history.published)}
    for writer, positions in history.positions.items():
        expected |= dict.fromkeys(pages_of(writer), positions)
    for subscriber in SUBSCRIBERS:
        numbers = defaultdict(list)
        # A message may come again, but only under its first id.
        for arrival in dict.fromkeys(history.arrivals[subscriber]):
            numbers[arrival.key].append(arrival.number)
        # Only a key has an order.
        numbers[None].sort()
        for key in expected.keys() | numbers.keys():
            yield from _differences(
                f"Key {key} of {subscriber}", numbers[key], expected.get(key, [])
            )


def only_faults_cause_failures(history, outcome):
    yield from history.surprises


CHECKS = (
    nothing_is_lost,
    nothing_is_doubled,
    positions_have_no_gaps,
    reads_see_their_writes,
    reads_see_whole_requests,
    projections_equal_a_replay,
    every_flush_arrives,
    every_message_arrives,
    only_faults_cause_failures,
)


def breaches(history, outcome):
    """By check, for those that fail."""
    return {check: found for check in CHECKS if (found := list(check(history, outcome)))}


def _up_to(last):
    return list(range(1, last + 1))


def _request_ends(outcome):
    return [each.position for each in outcome.log if each.ends_request]


def _differences(name, found, expected):
    missing, surplus = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
    if missing:
        yield f"{name} lacks {missing.total()}, beginning with {min(missing)}."
    if surplus:
        yield f"{name} has {surplus.total()} too many, beginning with {min(surplus)}."
    if found != expected and not (missing or surplus):
        yield f"{name} is out of order."
