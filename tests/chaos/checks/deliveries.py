"""What reached followers, purgers and subscribers."""

from collections import Counter, defaultdict
from itertools import pairwise

from tests.chaos.checks.comparing import differences, up_to
from tests.chaos.hooks import tag_of
from tests.chaos.site import FOLLOWERS, PUBLISHER, SUBSCRIBERS, WRITERS, pages_of
from tests.chaos.timeline import Branch, number_of


def every_flush_arrives(history, outcome):
    for before, flush in pairwise(outcome.flushes):
        if flush.sequence != before.sequence + 1 and not flush.everything:
            yield f"The flush feed skips from {before.sequence} to {flush.sequence}."
    yield from _each_request_is_flushed_once(outcome)
    yield from _each_request_is_purged_twice(history, outcome)
    yield from _each_outdated_read_is_flushed(history, outcome)
    for follower in FOLLOWERS:
        yield from _follower_misses_nothing(follower, history, outcome)


def _request_ends(events):
    return [each for each in events if each.ends_request]


def _each_request_is_flushed_once(outcome):
    flushed = Counter(tag for flush in outcome.flushes for tag in flush.tags)
    for end in _request_ends(outcome.log):
        if (count := flushed[tag_of(end.id)]) != 1:
            yield f"The request at {end.position} was flushed {count} times."


def _each_request_is_purged_twice(history, outcome):
    """A purger may skip ahead to a flush of everything, but it may not leave out one in between."""
    positions = {tag_of(end.id): end.position for end in _request_ends(outcome.log)}
    purged, due = Counter(history.purged_tags), 2
    for flush in reversed(outcome.flushes):
        if flush.everything:
            due = 0
        for tag in positions.keys() & flush.tags:
            if purged[tag] < due:
                yield f"The request at {positions[tag]} was purged {purged[tag]} times, not twice."
            due = max(due, min(purged[tag], 2))


def _each_outdated_read_is_flushed(history, outcome):
    log, flushed = Branch(outcome.log), defaultdict(set)
    for flush in outcome.flushes:
        flushed[flush.position].update(flush.tags)
    for read in filter(log.shows, history.reads):
        if (position := log.next_write_after(read)) and read.tags.isdisjoint(flushed[position]):
            yield f"The request at {position} left a read from {read.position} in caches."


def _follower_misses_nothing(follower, history, outcome):
    """Each flush that it hears follows the one before in the same feed, or flushes everything."""
    feeds = [outcome.flushes]
    for lost in filter(None, (each.flushes for each in history.losses)):
        feeds.append([x for x in outcome.flushes if x.sequence < lost[0].sequence] + lost)
    predecessors = defaultdict(list)
    for feed in feeds:
        for before, flush in pairwise([None, *feed]):
            predecessors[flush].append(before)
    heard = history.flushes[follower]
    for before, flush in pairwise([None, *heard]):
        if not (flush.everything or any(_stands_for(before, x) for x in predecessors[flush])):
            after = before.sequence if before else 0
            yield f"{follower} missed a flush between {after} and {flush.sequence}."
    if not (heard and _stands_for(heard[-1], outcome.flushes[-1])):
        yield f"{follower} did not hear the last flush."


def _stands_for(heard, stored):
    """A follower that is too far behind gets a flush of everything, with the newest sequence."""
    return heard == stored or bool(
        heard and stored and heard.everything and heard.sequence == stored.sequence
    )


def every_message_arrives(history, outcome):
    """Once, under one id. Only if a failover has lost its queue item can it come under another."""
    expected = _messages_of(outcome.log)
    optional = _messages_of([event for loss in history.losses for event in loss.events])
    lost_triggers = {number_of(x, PUBLISHER) for loss in history.losses for x in loss.triggers}
    for number in up_to(history.published):
        (optional if number in lost_triggers else expected)[PUBLISHER].append(number)
    lost_items = {item for loss in history.losses for item in loss.queue_items}
    for subscriber in SUBSCRIBERS:
        arrivals = defaultdict(list)
        for arrival in dict.fromkeys(history.arrivals[subscriber]):
            arrivals[arrival.key].append(arrival)
        for key in expected.keys() | arrivals.keys():
            name = f"Key {key} of {subscriber}"
            kept = [each for each in arrivals[key] if each.id not in lost_items]
            causes = [each.cause for each in kept if not each.takes_back]
            yield from differences(name, causes, expected[key], optional[key])
            if key:
                yield from _out_of_order(name, arrivals[key])
                yield from _unreported_changes(name, kept)


def _out_of_order(name, arrivals):
    numbers = dict.fromkeys(each.cause for each in arrivals if not each.takes_back)
    return (f"{name} got {b} after {a}." for a, b in pairwise(numbers) if b < a)


def _unreported_changes(name, arrivals):
    """Each content event begins where the last ended, so what was lost must be taken back."""
    for last, change in pairwise(arrivals):
        if change.before not in (None, last.cause):
            yield f"{name} was not told that {last.cause} became {change.before}."


def _messages_of(events):
    """By key, the causes of those that the events bring about."""
    causes = defaultdict(list, {None: [each.id for each in _request_ends(events)]})
    writes = Branch(events).writes
    for writer in WRITERS:
        for page in pages_of(writer):
            causes[page] = [number for _, number in writes[writer]]
    return causes
