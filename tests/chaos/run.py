"""One run: start everything, inject the faults, let it come to rest, and check."""

import shutil
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from tests.chaos.checks import breaches
from tests.chaos.cluster import Cluster
from tests.chaos.history import History
from tests.chaos.outcome import read_outcome, replay
from tests.chaos.safeguards import SAFEGUARDS
from tests.chaos.workload import FOLLOWERS, Webhooks, Workload, settings
from tests.service_process import write_configuration
from treering.config.configuration import load_configuration
from treering.errors import ServiceUnavailable
from treering.model.subscriptions import SubscriptionStatus
from treering.testing import scratch_folder

_PATIENCE_SECONDS = 120


class Stalled(Exception):
    pass


@dataclass
class Report:
    history: History = field(default_factory=History)
    faults: Counter = field(default_factory=Counter)
    faults_at_commits: int = 0
    # From the end of a fault until all replicas are up, and a new write has been read.
    recoveries: list = field(default_factory=list)
    events: int = 0
    flushes: int = 0
    breaches: dict = field(default_factory=dict)


def run(faults, seed, logs, without=""):
    """Raises `Stalled` if the cluster does not start, or does not recover from a fault."""
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    report = Report()
    history = report.history
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        config = write_configuration(folder, settings(stack.enter_context(Webhooks(history)).url))
        cluster = stack.enter_context(Cluster(folder, config, logs, without))
        stack.callback(shutil.copy, folder / "postgres/server.log", logs / "postgres.log")
        client = stack.enter_context(cluster.client())
        connect = cluster.postgres.connect
        _wait(lambda: cluster.is_up() and _has_caught_up(client), "The services did not start.")

        workload = stack.enter_context(Workload(cluster, history, seed))
        # Some of the editor's requests would be refused when repeated, and so hide the harm.
        workload.start(edits_at_random=not without)
        with connect() as connection:
            for statement in SAFEGUARDS[without].remove_from_database if without else ():
                connection.execute(statement)
        _inject(faults, cluster, report, logs / "faults.log")
        workload.wind_down()
        _come_to_rest(cluster, client, workload, history)

        with connect() as connection:
            model = load_configuration(config).repositories["default"].model
            outcome = read_outcome(client, connection, model)
            # Copied, because the followers go on to hear the flushes of the replay.
            history.flushes = {name: list(history.flushes[name]) for name in FOLLOWERS}
            outcome.replayed = replay(client, connection)
        history.surprises += [death for each in cluster.replicas for death in each.deaths]
    report.events, report.flushes = len(outcome.log), len(outcome.flushes)
    report.breaches = breaches(history, outcome)
    return report


def _inject(faults, cluster, report, log):
    _recover(cluster, report.history)
    for number, fault in enumerate(faults, 1):
        description, was_at_commit = fault.inject(cluster)
        report.faults[fault.kind] += 1
        report.faults_at_commits += was_at_commit
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {number:3} {description}"
        print(line, flush=True)
        with log.open("a") as file:
            print(line, file=file)
        if not fault.overlaps:
            report.recoveries.append(_recover(cluster, report.history))
        if report.history.surprises:
            return


def _recover(cluster, history):
    began, known = time.monotonic(), len(history.reads)
    written = {writer: len(positions) for writer, positions in list(history.positions.items())}

    def has_read_a_new_write():
        return any(x.left > written.get(x.writer, 0) for x in history.reads[known:])

    _wait(
        lambda: history.surprises or (cluster.is_up() and has_read_a_new_write()),
        "The cluster did not recover.",
    )
    return time.monotonic() - began


def _come_to_rest(cluster, client, workload, history):
    def followers_have_heard_all():
        after = min(len(history.flushes[each]) for each in FOLLOWERS)
        return not list(client.flushes(after_sequence=after, follow=False))

    # What is still missing after the wait is for the checks to name.
    for condition, failure in [
        (cluster.is_up, "A service did not start again."),
        (workload.has_wound_down, "A client never got its answer."),
        (lambda: _has_caught_up(client), "A projection did not catch up."),
        (lambda: _is_drained(client.queue.summary()), "The queue or a purger did not drain."),
        (followers_have_heard_all, "A flush stream stood still."),
    ]:
        try:
            _wait(condition, failure)
        except Stalled:
            history.surprises.append(failure)
    history.surprises += [str(x) for each in client.subscriptions() for x in each.hook_errors]


def _has_caught_up(client):
    head, active = client.head(), SubscriptionStatus.ACTIVE
    return all(x.status is active and x.position == head for x in client.subscriptions())


def _is_drained(summary):
    is_delivering = any(each.queued or each.busy for each in summary.subscribers)
    return not is_delivering and not any(each.unrepeated for each in summary.purgers)


def _wait(condition, failure):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(ServiceUnavailable):
            if condition():
                return
        time.sleep(0.05)
    raise Stalled(failure)
