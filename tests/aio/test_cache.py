"""A cache renders a missing entry once. Tasks stage the races; threads run the same code."""

import asyncio
import uuid

import pytest

from tests import site as s
from tests.caching import flushes_after, last_sequence
from tests.site import EN
from tests.staging import Gate
from treering.testing import eventually


class Page:
    """Each rendering reads the title, and then waits until the test lets it go on."""

    def __init__(self, site, cache, id_):
        self.site, self.cache, self.id = site, cache, id_
        self.renderings = asyncio.Queue()

    async def title(self, reads):
        return (await reads.subgraph(EN).find_node_by_id(self.id)).properties["title"]

    async def render(self, reads):
        title = await self.title(reads)
        self.renderings.put_nowait(held := asyncio.Future())
        await held
        return title

    async def ask(self, count=1):
        tasks = [asyncio.create_task(self.cache.get(self.id, self.render)) for _ in range(count)]
        await asyncio.sleep(0)
        return tasks

    async def finish_one(self):
        (await self.renderings.get()).set_result(None)

    def edit(self, title):
        """As somebody else."""
        self.site.send(s.edit(self.id, title=title))
        self.hear_all()

    def hear_all(self):
        last = last_sequence(self.site.client)
        eventually(lambda: self.cache.sequence >= last)


@pytest.fixture
def page(site, client, node):
    cache = asyncio.run(client.cache().__aenter__())
    yield Page(site, cache, node)
    asyncio.run(cache.close())


async def test_an_entry_tells_where_it_came_from_and_what_flushes_it(page, site):
    first, second = [await page.cache.lookup("", page.title) for _ in range(2)]
    assert (first.value, first.was_cached, second.was_cached) == ("Old", False, True)
    assert not flushes_after(site.client, second.position).intersection(second.tags)
    page.edit("New")
    assert flushes_after(site.client, second.position).intersection(second.tags)
    assert await page.cache.get("", page.title) == "New"


async def test_those_who_ask_together_share_one_rendering(page):
    asking = await page.ask(20)
    asking.pop().cancel()
    await page.finish_one()
    assert await asyncio.gather(*asking) == ["Old"] * 19


def test_threads_do_too(site, node, background):
    gate, renderings = Gate(), []

    def render(reads):
        renderings.append(reads.list_points())
        gate.pass_through()
        return len(renderings)

    with site.client.cache() as cache:
        asking = [background(cache.get, "", render) for _ in range(8)]
        gate.wait_until_reached()
        eventually(lambda: all(each.running() for each in asking))
        gate.open()
        assert [each.result() for each in asking] == [1] * 8


async def test_they_share_a_failure_which_is_not_kept(page):
    asking = await page.ask(3)
    (await page.renderings.get()).set_exception(failure := KeyError())
    assert await asyncio.gather(*asking, return_exceptions=True) == [failure] * 3
    assert await page.cache.get(page.id, page.title) == "Old"


async def test_one_takes_over_from_a_rendering_that_is_cancelled(page):
    first, *others = await page.ask(3)
    await page.renderings.get()
    first.cancel()
    await page.finish_one()
    assert await asyncio.gather(*others) == ["Old"] * 2


@pytest.mark.parametrize("fails", [False, True])
async def test_who_asks_after_a_flush_gets_nothing_from_before_it(page, fails):
    early = await page.ask()
    held = await page.renderings.get()
    page.edit("New")
    late = await page.ask(3)
    held.set_exception(KeyError()) if fails else held.set_result(None)
    await asyncio.gather(*early, return_exceptions=True)
    # A further flush does not make them wait for a third rendering.
    held = await page.renderings.get()
    page.edit("Newer")
    held.set_result(None)
    assert await asyncio.gather(*late) == ["New"] * 3


async def test_who_has_written_since_gets_that(page, client):
    (early,) = await page.ask()
    held = await page.renderings.get()
    await client.send(s.edit(page.id, title="Mine"))
    late = await page.ask(2)
    await page.finish_one()
    assert await asyncio.gather(*late) == ["Mine"] * 2
    held.set_result(None)
    assert (await early, await page.cache.get(page.id, page.title)) == ("Old", "Mine")


@pytest.mark.slow
@pytest.mark.parametrize("has_urls", [True, False])
async def test_an_own_write_shows_at_once_and_leaves_other_entries(treering, has_urls, monkeypatch):
    monkeypatch.setattr("treering.client.cache._CATCH_UP_SECONDS", 30)
    routed = {
        "Site:Page": {"superTypes": {"Site:Document": True}, "properties": {"uriPathSegment": {}}}
    }
    model = {"node_types": s.NODE_TYPES | routed, "projections": {} if has_urls else {"urls": None}}
    site = treering(**s.MODEL | model)
    site.send(s.ROOT, s.page("home"), s.page("a", "home", uriPathSegment="old"))
    site.send(s.folder("b", title="Old"))
    client = site.connect_async()
    async with client.cache() as cache:
        other = Page(site, cache, "b")
        await cache.get("b", other.title)
        for segment in "xyz":
            await client.send(s.edit("a", uriPathSegment=segment))
            if has_urls:
                url = await cache.get("a", lambda reads: reads.urls.find_url("a", EN))
                assert url == f"/en/{segment}.html"
            assert (await cache.lookup("b", other.title)).was_cached


async def test_an_entry_goes_with_the_entries_that_it_has_used(page, site):
    site.send(s.folder(id_ := uuid.uuid4().hex, title="Outer"))
    outer = Page(site, page.cache, id_)

    async def render(reads):
        return await outer.title(reads), await page.cache.get("inner", page.title)

    await page.cache.get("inner", page.title)
    # The inner entry is now older than a flush of the outer one's tags.
    outer.edit("Edited")
    await page.cache.get("outer", render)
    entry = await page.cache.lookup("outer", render)
    assert (entry.value, entry.was_cached) == (("Edited", "Old"), True)
    assert not flushes_after(site.client, entry.position).intersection(entry.tags)
    page.edit("New")
    assert await page.cache.get("outer", render) == ("Edited", "New")


async def test_renderings_that_ask_for_each_other_do_not_wait_for_ever(page):
    both = asyncio.Barrier(2)

    def asking_for(key):
        async def render(reads):
            await both.wait()
            return await page.cache.get(key, page.title)

        return render

    for keys in [("ab", "ba"), ("cc", "dd")]:
        asking = [page.cache.get(own, asking_for(other)) for own, other in keys]
        assert await asyncio.gather(*asking) == ["Old", "Old"]
