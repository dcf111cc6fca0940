"""Single commands, flushes and reads through the Python client, beside a gRPC echo."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import median, quantiles

from tests.benchmarks import site
from tests.benchmarks.peers import echo
from tests.benchmarks.report import in_turns, seconds
from treering import Client, commands

NODES = 10_000
PAGES = NODES // site.NODES_PER_PAGE
FAMILIES = 100
ROUNDS = 300
# Long enough for the worker to have finished with the command before.
PAUSE_SECONDS = 0.02


def edit(client, round_):
    return client.send(
        site.edit(f"text-{round_ % PAGES}-{round_ % 8}", text=f"{round_} {site.TEXT}")
    )


def rate_of(calls, each=100):
    """Calls a second, with a thread for each of the functions."""

    def repeat(number):
        for round_ in range(each):
            calls[number](number * each + round_)

    with ThreadPoolExecutor(len(calls)) as pool:
        return each * len(calls) / seconds(lambda: list(pool.map(repeat, range(len(calls)))))


def many_clients(report, dev, echo_address):
    with ExitStack() as stack:
        echoes, edits = [], []
        for _ in range(echo.CLIENTS):
            echoes.append(stack.enter_context(echo.client(echo_address, site.TEXT)))
            client = stack.enter_context(Client(dev.command_address, dev.worker_address))
            edits.append(partial(edit, client))
        theirs, alone, beside = [], [], []
        for _ in range(3):
            theirs.append(rate_of(echoes))
            beside.append(rate_of(edits))
            dev.client.wait_for(dev.client.head())
            with site.worker_paused(dev):
                alone.append(rate_of(edits))
            dev.client.wait_for(dev.client.head())
    name = f"Single commands from {echo.CLIENTS} clients"
    report.add(f"{name} (per s)", median(beside), median(theirs), at_least=0.35)
    report.add(f"{name}, the worker paused (per s)", median(alone), median(theirs))


def on_an_idle_system(report, client, one_echo):
    flushes = client.flushes(after_position=client.head())

    def edit_until_flushed(round_):
        position = edit(client, round_).position
        next(each for each in flushes if each.position >= position)

    def beside_an_echo(work):
        echoes, times = in_turns([one_echo, work], ROUNDS, lambda _: time.sleep(PAUSE_SECONDS))
        return times, median(echoes)

    times, baseline = beside_an_echo(edit_until_flushed)
    flushes.close()
    report.add("Command to flush at a client, median (ms)", median(times), baseline, at_most=10)
    report.add(
        "Command to flush at a client, p99 (ms)", quantiles(times, n=100)[98], baseline, at_most=30
    )
    times, baseline = beside_an_echo(partial(edit, client))
    report.add("One command on an idle system, median (ms)", median(times), baseline, at_most=4)


def reads(report, client, one_echo):
    # Eight texts become ten.
    text = {"text": site.TEXT}
    added = (
        site.create(f"added-{n}", f"main-{n // 2}", properties=text) for n in range(2 * FAMILIES)
    )
    client.send(*added)
    base = "live"
    for level, name in enumerate(("review", "team", "draft")):
        fork = commands.CreateWorkspace(workspace_name=name, base_workspace_name=base)
        titles = (site.edit(f"page-{n}", name, title=name) for n in range(level, PAGES, 10))
        texts = (site.edit(f"text-{n}-{level}", name, text=name) for n in range(FAMILIES))
        client.send(fork, *titles, *texts, wait=True)
        base = name

    def by_id(subgraph, round_):
        assert subgraph.find_node_by_id(f"text-{round_ % PAGES}-2")

    def children(subgraph, round_):
        assert len(subgraph.find_child_nodes(f"main-{round_ % FAMILIES}")) == 10

    for name, read in {"Node by id": by_id, "Ten children": children}.items():
        works = [partial(read, client.subgraph(site.EN, each)) for each in ("live", base)]
        echoes, live, deep = map(median, in_turns([one_echo, *works], 2 * ROUNDS))
        report.add(f"{name}, read cache off (ms)", live, echoes, at_most=2.5)
        report.add(f"{name}, three workspaces deep against live (ms)", deep, live, at_most=1.5)


def run(report):
    with (
        echo.server() as address,
        echo.client(address, site.TEXT) as one_echo,
        site.running(readCacheMib=0) as dev,
    ):
        dev.client.wait_for(site.send_all(dev.client, site.site(NODES)))
        on_an_idle_system(report, dev.client, one_echo)
        many_clients(report, dev, address)
        reads(report, dev.client, one_echo)
