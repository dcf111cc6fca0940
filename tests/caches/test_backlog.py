"""A worker that is far behind flushes each tag once for a batch, and leaves nothing stale."""

from collections import Counter

import pytest

from projection_worker.content_graph import journal
from projection_worker.flushes.visible import _whole_of
from tests import site as s
from tests.catch_up.test_work import catch_up, send_while_stopped, sitting
from tests.urls import site as u
from treering.model.cache_tags import tags_of_workspace, workspace_list_tag

pytestmark = pytest.mark.slow


def requests():
    for number in range(12):
        yield from sitting(number)
        yield s.edit(f"p{number}-b", title="live")
        yield s.rebase("draft")
        yield u.set_segment(f"p{number}", f"new-{number}", ws="draft")
        yield s.disable(f"p{number}-a", ws="draft")


@pytest.fixture
def flushes_with(start, monkeypatch):
    # Otherwise the tags depend on where batches end.
    monkeypatch.setattr(journal, "_KEEPING_UP", -1)

    def flushes_with(backlog):
        monkeypatch.setattr(journal, "_BACKLOG", backlog)
        site = start(**u.settings())
        position = site.send(u.HOME, s.fork("draft")).position
        send_while_stopped(site, requests())
        catch_up(site)
        return list(site.client.flushes(after_position=position, follow=False))

    return flushes_with


def last_positions(flushes):
    return {tag: x.position for x in sorted(flushes, key=lambda x: x.position) for tag in x.tags}


def test_a_backlog_drops_all_that_its_requests_would_with_far_fewer_tags(flushes_with):
    apart, merged = flushes_with(10_000), flushes_with(5)
    flushed_at = last_positions(merged)
    for tag, position in last_positions(apart).items():
        assert max(flushed_at.get(tag, 0), flushed_at.get(_whole_of(tag), 0)) >= position, tag
    assert 2 * sum(len(x.tags) for x in merged) < sum(len(x.tags) for x in apart)

    # A request keeps the tags that name its nodes.
    (edited,) = tags_of_workspace("default", "live").of_aggregates(["p11-b"])
    positions = [{x.position for x in each if edited in x.tags} for each in (apart, merged)]
    assert positions[0] and positions[0] <= positions[1]

    # By this tag, a client takes it that it has heard of every change until there.
    heard = Counter()
    changed_at = [(x.position, tag) for x in apart for tag in x.tags if "Url" not in tag]
    for flush in merged:
        heard |= Counter(dict.fromkeys(flush.tags, flush.position))
        if workspace_list_tag("default") in flush.tags:
            for position, tag in changed_at:
                assert (
                    position > flush.position or max(heard[tag], heard[_whole_of(tag)]) >= position
                )
