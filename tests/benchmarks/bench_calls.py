"""Single commands, flushes and reads through the Python client, beside a gRPC echo."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, count, takewhile
from statistics import median, quantiles

from tests.benchmarks import pages, site
from tests.benchmarks.meter import median_cost
from tests.benchmarks.peers import echo
from tests.benchmarks.report import ROUNDS, in_turns
from treering import Client, commands

NODES = 10_000
PAGES = NODES // site.NODES_PER_PAGE
FAMILIES = 100
# Pages two levels down, each with ten below it.
LINKING = range(11, 91)
COMMANDS = 100
READS = 500
# Long enough for the worker to have finished with the command before.
PAUSE_SECONDS = 0.02


def edit(client, round_):
    index = pages.LINKS + round_ % (8 - pages.LINKS)
    return client.send(site.edit(f"text-{round_ % PAGES}-{index}", text=f"{round_} {site.TEXT}"))


def calling(calls, each=100):
    """With a thread for each of the functions. Returns the number of calls."""

    def repeat(number):
        for round_ in range(each):
            calls[number](number * each + round_)

    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(repeat, range(len(calls))))
    return each * len(calls)


def many_clients(report, dev, echo_address):
    def cost_of(calls):
        before = dev.meter.reading()
        made = calling(calls)
        return (dev.meter.reading() - before) / made

    with ExitStack() as stack:
        echoes, edits = [], []
        for _ in range(echo.CLIENTS):
            echoes.append(stack.enter_context(echo.client(echo_address, site.TEXT)))
            client = stack.enter_context(Client(dev.command_address, dev.worker_address))
            edits.append(partial(edit, client))
        theirs, alone, beside = [], [], []
        for _ in range(ROUNDS):
            theirs.append(cost_of(echoes))
            beside.append(cost_of(edits))
            dev.client.wait_for(dev.client.head())
            with site.worker_paused(dev):
                alone.append(cost_of(edits))
            dev.client.wait_for(dev.client.head())
    name, baseline = f"Single commands from {echo.CLIENTS} clients", median_cost(theirs).rate
    beside, alone = median_cost(beside), median_cost(alone)
    report.add(f"{name} (per s)", beside.rate, baseline, at_least=0.32, cost=beside)
    report.add(f"{name}, the worker paused (per s)", alone.rate, baseline, cost=alone)


def on_an_idle_system(report, dev, one_echo):
    client = dev.client

    def pause(_):
        time.sleep(PAUSE_SECONDS)

    def edit_until_flushed(round_):
        position = edit(client, round_).position
        next(each for each in flushes if each.position >= position)

    def beside_an_echo(work):
        rounds = [in_turns([one_echo, work], COMMANDS, pause) for _ in range(ROUNDS)]
        echoes, times = zip(*rounds, strict=True)
        cost = dev.meter.cost(lambda: in_turns([work], COMMANDS, pause)) / COMMANDS
        return times, median(map(median, echoes)), cost

    with closing(client.flushes(after_position=client.head())) as flushes:
        times, echoes, cost = beside_an_echo(edit_until_flushed)
    name, p99 = "Command to flush at a client", quantiles(chain(*times), n=100)[98]
    report.add(f"{name}, median (ms)", median(map(median, times)), echoes, at_most=10, cost=cost)
    report.add(f"{name}, p99 (ms)", p99, echoes, at_most=30)
    times, echoes, cost = beside_an_echo(partial(edit, client))
    name = "One command on an idle system, median (ms)"
    report.add(name, median(map(median, times)), echoes, at_most=4, cost=cost)


@contextmanager
def writing(dev):
    """Another client edits the texts that are read, ten times a second."""
    done = threading.Event()

    def write():
        with Client(dev.command_address, dev.worker_address) as client:
            for round_ in takewhile(lambda _: not done.wait(0.1), count()):
                edit(client, round_)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()


def cost_beside_the_writer(meter, read, calls):
    """Less what the writer costs in as much time."""
    both = meter.cost(lambda: in_turns([read], calls))
    writer = meter.cost(lambda: time.sleep(both.seconds))
    return (both - writer) / calls


def reads(report, dev, one_echo):
    client = dev.client
    # Eight texts become ten.
    text = {"text": site.TEXT}
    added = (
        site.create(f"added-{n}", f"main-{n // 2}", properties=text) for n in range(2 * FAMILIES)
    )
    client.send(*added, *pages.links(LINKING, PAGES))
    base = "live"
    for level, name in enumerate(("review", "team", "draft")):
        fork = commands.CreateWorkspace(workspace_name=name, base_workspace_name=base)
        titles = (site.edit(f"page-{n}", name, title=name) for n in range(level, PAGES, 10))
        texts = (site.edit(f"text-{n}-{7 - level}", name, text=name) for n in range(FAMILIES))
        client.send(fork, *titles, *texts, wait=True)
        base = name

    def by_id(subgraph, round_):
        assert subgraph.find_node_by_id(f"text-{round_ % PAGES}-5")

    def children(subgraph, round_):
        assert len(subgraph.find_child_nodes(f"main-{round_ % FAMILIES}")) == 10

    def page(workspace, round_):
        pages.read_page(client, LINKING[round_ % len(LINKING)], workspace)

    def in_subgraph(read):
        return lambda workspace: partial(read, client.subgraph(site.EN, workspace))

    for name, reader, calls, target in [
        ("Node by id", in_subgraph(by_id), READS, 2),
        ("Ten children", in_subgraph(children), READS, 2.5),
        ("A page with menu, breadcrumb, links and content", partial(partial, page), READS // 5, 20),
    ]:
        works = [one_echo, reader("live"), reader(base)]
        with writing(dev):
            rounds = [map(median, in_turns(works, calls)) for _ in range(ROUNDS)]
            cost = cost_beside_the_writer(dev.meter, works[1], 2 * calls)
        echoes, live, deep = map(median, zip(*rounds, strict=True))
        report.add(f"{name}, read cache off (ms)", live, echoes, at_most=target, cost=cost)
        report.add(f"{name}, three workspaces deep against live (ms)", deep, live, at_most=1.5)


def run(report):
    with (
        echo.server() as address,
        echo.client(address, site.TEXT) as one_echo,
        site.metered(readCacheMib=0) as dev,
    ):
        dev.client.wait_for(site.send_all(dev.client, site.site(NODES)))
        on_an_idle_system(report, dev, one_echo)
        many_clients(report, dev, address)
        reads(report, dev, one_echo)
