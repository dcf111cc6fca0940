"""What became of the requests and jobs."""

from collections import Counter
from itertools import pairwise

from tests.chaos.checks.comparing import differences, up_to
from tests.chaos.site import ROWS_IN_A_FILE
from tests.chaos.timeline import START, Timeline, requests_in
from treering.flows import JobStatus


def nothing_is_lost(history, outcome):
    timeline = Timeline(history, outcome.log)
    for request_id, call in history.calls.items():
        # A standby can only have lacked what was sent before it took over.
        logs = (x for x in (timeline.final, *timeline.lost) if call.began < x.lost_at)
        if call.position is not None and not any(x.has(request_id, call) for x in logs):
            yield f"{request_id} was acknowledged at {call.position}, but is not there in the log."


def nothing_is_doubled(history, outcome):
    ends = Counter(each.request_id for each in outcome.log if each.ends_request)
    for request_id, count in ends.items():
        if count > 1 and request_id in history.calls:
            yield f"{request_id} is in the log {count} times."


def positions_have_no_gaps(history, outcome):
    yield from differences("The log", [x.position for x in outcome.log], up_to(outcome.head))


def decisions_are_right(history, outcome):
    """As the referee decides: where a request stands, or for a refusal, somewhere in its call."""
    stretches = [(START, outcome.log)]
    stretches += [(outcome.log[x.cut - 1].id, x.events) for x in history.log_losses]
    for head, events in stretches:
        for request in requests_in(events):
            last = request[-1]
            verdict = outcome.verdicts.get((head, last.request_id), "no verdict")
            if last.request_id in history.calls and verdict != len(request):
                yield (
                    f"{last.request_id} made {len(request)} events up to {last.position}, "
                    f"where the referee has {verdict}."
                )
            head = last.id
    timeline = Timeline(history, outcome.log)
    for request_id, call in history.calls.items():
        if call.refusal:
            verdicts = {outcome.verdicts.get((x, request_id)) for x in timeline.heads_during(call)}
            if call.refusal not in verdicts:
                yield f"{request_id} was refused with {call.refusal}; the referee has {verdicts}."


def refusals_leave_nothing(history, outcome):
    traces = outcome.remembered | {each.request_id for each in outcome.log}
    for request_id, call in history.calls.items():
        if call.refusal and request_id in traces:
            yield f"{request_id} was refused with {call.refusal}, but has been stored."


def abandoned_calls_stop(history, outcome):
    lost = [event for loss in history.losses for event in loss.events]
    for request_id in dict.fromkeys(each.request_id for each in outcome.log + lost):
        if (call := history.calls.get(request_id)) and call.is_abandoned:
            yield f"{request_id} was committed long after its caller had left."
    for statement in history.lingering_reads:
        yield f"A read went on after its caller had left: {' '.join(statement.split()):.80}"


def jobs_finish_with_their_documents(history, outcome):
    lost = {job_id for loss in history.losses for job_id in loss.jobs}
    yield from differences(
        "The list of jobs", outcome.jobs.keys(), history.jobs.keys() - lost, lost
    )
    for job_id, status in outcome.jobs.items():
        if status is not JobStatus.FINISHED:
            yield f"The job {job_id} is {status}."
    files = [number for job_id, number in history.jobs.items() if job_id in outcome.jobs]
    rows = [(number, row) for number in files for row in range(ROWS_IN_A_FILE)]
    for workspace, documents in outcome.documents.items():
        yield from differences(f"The workspace {workspace}", documents, rows)


def scheduled_requests_run_once(history, outcome):
    """Not early, in order, and with the right result. A refusal is an event too."""
    lost = {id_ for loss in history.losses for id_ in loss.plans}
    revived = {id_ for loss in history.losses for id_ in loss.cancellations}
    due = [name for name, x in history.plans.items() if not (x.is_canceled or x.id in lost)]
    optional = [name for name, x in history.plans.items() if x.id in revived - lost]
    runs = [each for each in outcome.log if each.request_id in history.plans and each.ends_request]
    yield from differences("The scheduled runs", [x.request_id for x in runs], due, optional)
    for run in runs:
        plan = history.plans[run.request_id]
        if run.recorded_at < plan.at:
            yield f"{run.request_id} ran {plan.at - run.recorded_at:.3f} s early."
        if plan.is_doomed != (run.type == "ScheduledRequestWasRefused"):
            yield f"{run.request_id} ended with {run.type}."
    for earlier, later in pairwise(each.request_id for each in runs):
        if history.plans[earlier].at > history.plans[later].at:
            yield f"{earlier} ran before {later}."
