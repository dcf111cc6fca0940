"""`AsyncClient` on a site."""

import asyncio
import itertools
import os
import subprocess
import sys
import threading

import pytest

from tests import site as s
from tests.manual import snippets
from tests.site import EN
from treering import errors
from treering.aio import AsyncAssets
from treering.client.waiting import promise


async def title_of(graph, id_):
    return (await graph.subgraph(EN).find_node_by_id(id_)).properties["title"]


async def each_of(items):
    for item in items:
        await asyncio.sleep(0)
        yield item


async def test_it_reads_its_writes_and_raises_refusals(client, node):
    sent = await client.send(s.edit(node, title="New"))
    assert await title_of(client, node) == "New"
    assert await title_of(client.reads(sent.position - 1), node) == "Old"
    assert [each.position async for _, each in client.history(node)][-1] == sent.position
    assert (await anext(client.pages.history(node))).position == sent.position
    assert not await AsyncAssets(client.reads()).is_used("none")
    with pytest.raises(errors.NodeAggregateCurrentlyExists):
        await client.send(s.folder(node))


async def test_reads_that_begin_together_show_one_position(site, client, node, monkeypatch):
    peer = client._blocking._worker
    call, is_first = peer.call, iter([True])

    def edit_after_the_first(method, request):
        if not next(is_first, False):
            peer.waiting.result(edited)
            return call(method, request)
        response = call(method, request)
        edited.set_result(site.send(s.edit(node, title="New")))
        return response

    edited = promise()
    monkeypatch.setattr(peer, "call", edit_after_the_first)
    reads = client.reads()
    answers = await asyncio.gather(
        title_of(reads, node), title_of(reads, node), reads.urls.find_url(node, EN)
    )
    assert answers[:2] == ["Old", "Old"]
    assert reads.position == reads.urls.position == edited.result().position - 1


def test_it_serves_loops_in_turn_and_at_once(client, node, background):
    asked = [background(lambda: asyncio.run(title_of(client, node))) for _ in range(4)]
    assert [each.result() for each in asked] == ["Old"] * 4
    assert asyncio.run(title_of(client, node)) == "Old"


async def test_a_stream_that_is_entered_misses_nothing(client, node):
    async with client.flushes() as flushes:
        sent = await client.send(s.edit(node, title="New"), wait=True)
        assert (await anext(flushes)).position == sent.position
    assert [each async for each in flushes] == []


@pytest.mark.parametrize("source", [list, iter, each_of])
async def test_all_is_sent_from_any_source(client, node, source):
    edits = [s.edit(node, title=str(number)) for number in range(3)]
    before = await client.head()
    assert [x.position - before async for x in client.send_all(source(edits))] == [1, 2, 3]
    outcomes = await client.send_all(source([*edits, s.folder(node), *edits]))
    assert await client.head() == before + 6
    assert [isinstance(x, errors.TreeringError) async for x in outcomes] == [False] * 3 + [True]


async def test_a_source_may_wait_for_answers_and_ends_with_its_reader(client, node):
    answers, has_ended = asyncio.Queue(), asyncio.Event()

    async def source():
        try:
            for number in itertools.count():
                yield s.edit(node, title=str(number))
                await answers.get()
        finally:
            has_ended.set()

    before = await client.head()
    async for sent in client.send_all(source()):
        if sent.position == before + 3:
            break
        answers.put_nowait(sent)
    await has_ended.wait()
    assert await title_of(client, node) == "2"


async def test_a_source_that_blocks_holds_up_nothing_and_its_failure_is_raised(client, node):
    may_fail = threading.Event()

    def source():
        yield s.edit(node, title="New")
        assert may_fail.wait(30)
        raise OSError("unreadable")

    outcomes = client.send_all(source())
    await anext(outcomes)
    assert await title_of(client, node) == "New"
    may_fail.set()
    with pytest.raises(OSError, match="unreadable"):
        await anext(outcomes)


def test_a_bulk_send_that_is_never_awaited_says_so(client):
    with pytest.warns(RuntimeWarning, match="sent nothing"):
        client.send_all([s.ROOT])


async def test_the_manuals_examples_work(site, node, monkeypatch):
    monkeypatch.setenv("TREERING_COMMAND_ADDRESS", site.command_service.address)
    monkeypatch.setenv("TREERING_WORKER_ADDRESS", site.worker.address)
    exec("".join(snippets("docs/async.md")), names := {})
    async with names["client"]:
        assert await names["title_of"](node) == "Old"
        assert (await names["edit_and_hear"](s.edit(node, title="New"))).tags
        assert await names["title_of"](node) == "New"


@pytest.mark.slow
async def test_bulk_sending_goes_on_through_a_restart(site, client, node):
    async def source():
        for number in range(1500):
            yield s.folder(f"{node[:8]}-{number}", node)

    count, restart = 0, None
    async for sent in client.send_all(source()):
        restart = restart or asyncio.create_task(asyncio.to_thread(site.restart_command_service))
        count += sent.event_count
    await restart
    assert count == await client.subgraph(EN).count_child_nodes(node) == 1500


@pytest.mark.slow
async def test_an_export_and_an_import_may_meet_in_a_pipe(treering, tmp_path):
    first, second = treering(**s.MODEL), treering(**s.MODEL)
    first.send(s.ROOT, s.folder("a", title="Old"))
    source, target, told = first.connect_async(), second.connect_async(), []

    async def tell(done, total):
        told.append((await target.head(), done))

    os.mkfifo(pipe := tmp_path / "pipe")
    exporting = asyncio.create_task(source.export_file(pipe))
    with await asyncio.to_thread(pipe.open, "rb") as file:
        await target.import_events(file, on_progress=tell)
    await exporting
    assert await title_of(target, "a") == "Old"
    assert told[-1][1] == 2


@pytest.mark.slow
async def test_it_sends_its_token_and_finds_the_replica_that_is_there(start):
    site = start(tokens={"web": {"grants": [{"rights": ["read"]}]}})
    options = {"credentials": site.credentials_of("web"), "retry_seconds": 0}
    replicas = f"127.0.0.1:1,{site.worker.address}"
    assert await site.connect_async(worker_address=replicas, **options).graph.list_points()
    client = site.connect_async(worker_address=replicas, **options)
    assert [each async for each in client.flushes(after_sequence=0, follow=False)]
    with pytest.raises(errors.PermissionDenied):
        await client.send(s.folder("a"))


@pytest.mark.slow
def test_making_one_starts_nothing_and_a_program_ends_without_closing_it(site):
    code = f"""import asyncio, threading, treering
client = treering.AsyncClient({site.command_service.address!r}, {site.worker.address!r})
cache = client.cache()
print(threading.active_count())
for _ in range(2):
    print(asyncio.run(cache.lookup("", lambda reads: reads.list_points())).was_cached)"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (ended.stdout.split(), ended.stderr, ended.returncode) == (["1", "False", "True"], "", 0)
