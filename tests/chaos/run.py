"""One run: start everything, inject the faults, let it come to rest, and check."""

import shutil
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from tests.chaos.checks import breaches
from tests.chaos.cluster import Cluster
from tests.chaos.crew import Crew
from tests.chaos.evidence import describe_the_moment, write_out
from tests.chaos.history import History, Outcome
from tests.chaos.outcome import read_log, read_the_rest
from tests.chaos.safeguards import SAFEGUARDS
from tests.chaos.scene import Scene
from tests.chaos.site import FOLLOWERS, Release
from tests.chaos.visitors import Visitors
from tests.chaos.waiting import Stalled, wait_until
from tests.chaos.workload import Webhooks, start_workload
from treering.errors import TreeringError
from treering.model.subscriptions import SubscriptionStatus
from treering.testing import scratch_folder


@dataclass
class Report:
    history: History = field(default_factory=History)
    outcome: Outcome | None = None
    # By family.
    faults: Counter = field(default_factory=Counter)
    faults_at_commits: int = 0
    # From the end of a fault until all replicas are up, and a new write has been read.
    recoveries: list = field(default_factory=list)
    breaches: dict = field(default_factory=dict)


def run(faults, layout, seed, logs, without=""):
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    report = Report()
    history = report.history
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        release = Release(stack.enter_context(Webhooks(history)).url)
        cluster = stack.enter_context(Cluster(layout, release, folder, logs, without))
        client = stack.enter_context(cluster.client())
        cluster.wait_until_up()
        wait_until(lambda: _has_caught_up(client), "The projections did not start.")
        rest = {}
        with Crew(cluster, history, seed) as crew:
            # A stall this early raises. It must not pass for the harm of a missing safeguard.
            scene = _set_the_scene(cluster, crew, folder, without)
            scene.recover()
            try:
                _inject(faults, scene, report, logs / "faults.log")
                if not history.surprises:
                    _come_to_rest(scene, client)
                    rest = read_the_rest(cluster, client, history)
            except Stalled as stalled:
                history.stalls.append(str(stalled))
                describe_the_moment(cluster, client, logs / "stall.log")
            except TreeringError:
                history.surprises.append(traceback.format_exc(limit=-6))
        report.outcome = replace(read_log(cluster, history), **rest)
        report.faults_at_commits = cluster.ambushes.sprung
        history.surprises += [death for each in cluster.replicas for death in each.deaths]
    report.breaches = breaches(history, report.outcome)
    if any(report.breaches.values()):
        write_out(logs, history, report.outcome)
    return report


def _set_the_scene(cluster, crew, folder, without):
    # Some of the random requests would be refused when repeated, and so hide the harm.
    start_workload(crew, folder, edits_at_random=not without)
    visitors = Visitors(crew, cluster)
    visitors.start()
    with cluster.log_database.connect() as connection:
        for statement in SAFEGUARDS[without].in_database if without else ():
            connection.execute(statement)
    return Scene(cluster, crew, visitors)


def _inject(faults, scene, report, log):
    for number, fault in enumerate(faults, 1):
        time.sleep(fault.delay)
        began = time.strftime("%H:%M:%S", time.gmtime())
        line = f"{began} {number:3} {fault.inject(scene)}"
        report.faults[fault.family] += 1
        print(line, flush=True)
        with log.open("a") as file:
            print(line, file=file)
        if not fault.overlaps or number == len(faults):
            report.recoveries.append(scene.recover())
        # The next faults would only blur what went wrong.
        if scene.history.surprises or any(x.found != x.expected for x in scene.history.sightings):
            return


def _come_to_rest(scene, client):
    def followers_have_heard_all():
        heard = (history.flushes[each] for each in FOLLOWERS)
        after = min(each[-1].sequence if each else 0 for each in heard)
        return not list(client.flushes(after_sequence=after, follow=False))

    history = scene.history
    scene.crew.wind_down()
    wait_until(scene.crew.has_wound_down, "A client never got its answer.")
    wait_until(lambda: all(each.time_ended for each in client.flows.jobs()), "A job did not end.")
    wait_until(lambda: not client.schedule.backlog().waiting, "A scheduled request did not run.")
    wait_until(lambda: _has_caught_up(client), "A projection did not catch up.")
    wait_until(lambda: _is_drained(client.queue.summary()), "The queue or a purger did not drain.")
    wait_until(followers_have_heard_all, "A flush stream stood still.")
    history.surprises += [str(x) for each in client.subscriptions() for x in each.hook_errors]


def _has_caught_up(client):
    head, active = client.head(), SubscriptionStatus.ACTIVE
    return all(
        each.status is active and each.position == head and each.rebuild_position is None
        for each in client.subscriptions()
    )


def _is_drained(summary):
    is_delivering = any(each.queued or each.busy for each in summary.subscribers)
    return not is_delivering and not any(each.unrepeated for each in summary.purgers)
