"""What `treering status` makes of the services' answers: what needs a person, and what to do."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from treering._server.runtime.calling import HANGING_SECONDS
from treering._server.runtime.loading import SET_UP
from treering._server.runtime.vitals import MOST_ABANDONED_THREADS
from treering.cli.finding_kinds import Finding, Kind, finding
from treering.cli.output import as_time, some
from treering.model.identifiers import DEFAULT_REPOSITORY, snake_case
from treering.model.processes import FailureCause, Process, Task, differences
from treering.model.queue import PurgerSummary, SubscriberKind, SubscriberSummary
from treering.model.schedule import ScheduleBacklog, ScheduledRequest
from treering.model.subscriptions import (
    COMMAND_HOOKS,
    CodeKind,
    HookErrors,
    RunningCall,
    Subscription,
    SubscriptionStatus,
)

# What has gone on for this long is no longer expected to mend itself.
STALL = timedelta(minutes=5)
ROLLOUT = timedelta(minutes=15)
QUEUE_WAIT = timedelta(minutes=15)
OVERDUE = timedelta(minutes=1)
PURGER_RETRIES = timedelta(seconds=5)

_WRITES, _READS, _JOBS = "Writes wait for it. ", "Reads fall behind. ", "Later jobs wait for it. "
_CONSEQUENCES = {
    CodeKind.COMMAND_HOOK: _WRITES,
    CodeKind.REMOTE_HOOK: _WRITES,
    CodeKind.CATCH_UP_HOOK: _READS,
    CodeKind.PROJECTION: _READS,
    CodeKind.PURGER: "Its cache is stale meanwhile. ",
    CodeKind.FLOW_FUNCTION: _JOBS,
    CodeKind.CUSTOM_HOOK: _JOBS,
}


def name_of(process: Process) -> str:
    return f"{process.host}/{process.pid}"


def no_answer(service: str, reason: str) -> Finding:
    remedy = "See that it runs at that address and reaches its database. Its log may say more."
    return finding(Kind.NO_ANSWER, service, reason, remedy)


@dataclass(frozen=True)
class Examiner:
    repository: str
    now: datetime

    def _command(self, *words: object) -> str:
        if self.repository != DEFAULT_REPOSITORY:
            words += ("--repository", self.repository)
        return f"`{shlex.join(['treering', *map(str, words)])}`"

    # Processes

    def process(self, process: Process) -> Iterator[Finding]:
        yield from (self._call(each, process) for each in process.calls)
        if count := process.abandoned_threads:
            yield finding(
                Kind.ABANDONED_THREADS,
                name_of(process),
                f"Timed-out calls that have not returned yet, in {name_of(process)}: {count}.",
                "Its liveness check fails, so that a supervisor replaces it; without one, replace "
                "it yourself. Its log names the code that hangs.",
                once=count > MOST_ABANDONED_THREADS,
                process=process,
            )
        for task in process.tasks:
            yield from self._task(task, process)

    def _call(self, call: RunningCall, process: Process) -> Finding:
        name = ".".join(filter(None, (call.subscription, call.hook)))
        kind = snake_case(call.kind).replace("_", " ").replace("catch up", "catch-up")
        culprit = f"The set-up of {name}" if call.kind is CodeKind.SET_UP else f"The {kind} {name}"
        doing = f"in {call.method}" if call.method not in ("", "call", SET_UP) else "running"
        doing += f" on event {call.position}" if call.position else ""
        if call.trace:
            remedy = (
                f"{self._command('status', '--traces')} shows the line. It is given up at its "
                "`timeout`. If it has none, correct the code and replace the process."
            )
        else:
            remedy = "Find out what it waits for. It is ended at its `timeout`."
        return finding(
            Kind.SLOW_CALL,
            name,
            f"{culprit} has been {doing} for {call.seconds:.0f} s, in {name_of(process)}.",
            _CONSEQUENCES.get(call.kind, "") + remedy,
            once=call.seconds >= HANGING_SECONDS,
            process=process,
            trace=call.trace,
        )

    def _task(self, task: Task, process: Process) -> Iterator[Finding]:
        culprit, failure = f"The task '{task.name}' of {name_of(process)}", task.last_failure
        if task.is_dead:
            remedy = "See the process's log, and whether it has run out of memory or threads."
            yield finding(Kind.DEAD_TASK, task.name, f"{culprit} is dead.", remedy, process=process)
        elif failure and task.failing_since:
            kind, problem = Kind.FAILING_TASK, "has been failing"
            remedy = (
                f"Remove the cause; {self._command('status', '--traces')} shows where it arose. "
                "The task tries again by itself."
            )
            if failure.cause is FailureCause.COMMAND_SERVICE:
                kind, problem = Kind.WORKER_CUT_OFF, "has had no events"
                remedy = (
                    "See that the command service runs, and check this worker's address, token "
                    "and certificates for it."
                )
            yield finding(
                kind,
                task.name,
                f"{culprit} {problem} since {as_time(task.failing_since)}: {failure.message}",
                remedy,
                once=task.keeps_failing,
                process=process,
                trace=failure.trace,
            )

    def configurations(self, processes: list[Process]) -> Iterator[Finding]:
        for each in processes:
            if not each.configuration:
                problem = f"{name_of(each)} does not have the repository {self.repository}"
                message = f"Configurations differ: {problem}."
                yield finding(Kind.CONFIGURATIONS_DIFFER, "repositories", message, process=each)
        for key, groups in differences(processes).items():
            sides = " against ".join(", ".join(map(name_of, group)) for group in groups)
            _, since, *_ = sorted(min(each.started_at for each in group) for group in groups)
            yield finding(
                Kind.CONFIGURATIONS_DIFFER,
                key,
                f"Configurations differ in {key}: {sides}.",
                "Finish the rollout or take it back, so that all processes have the same files.",
                once=self.now - since >= ROLLOUT,
            )

    # Subscriptions

    def subscription(self, subscription: Subscription) -> Iterator[Finding]:
        if subscription.status is not SubscriptionStatus.DETACHED:
            yield from self._progress(subscription)
            yield from self._suspensions(subscription)
            yield from self._catch_up_hooks(subscription)
            yield from self._stale_readers(subscription)

    def _progress(self, subscription: Subscription) -> Iterator[Finding]:
        name, position = subscription.name, subscription.rebuild_position
        reactivate = self._command("reactivate", name)
        retried = f"Remove the cause. It is retried within a minute, or at once by {reactivate}."
        if (fork := subscription.fork_position) is not None:
            message = f"{name} is being rebuilt, since the log has lost its events after {fork}"
            yield finding(Kind.REBUILD, name, f"{message}: position {position or 0}.")
        elif position is not None:
            yield finding(Kind.REBUILD, name, f"{name} is being rebuilt: position {position}.")
        if (error := subscription.error) and fork is None:
            # Treering's own failures have their remedy in the message.
            says_what_to_do = "`treering " in error.message
            yield finding(
                Kind.SUBSCRIPTION_ERROR,
                name,
                f"{'Parked' if subscription.is_parked else 'Trying again'}: {error}",
                "Do as the message says." if says_what_to_do else retried,
                once=subscription.is_parked,
                trace=error.trace,
            )
        if error := subscription.rebuild_error:
            is_parked = subscription.is_rebuild_parked
            yield finding(
                Kind.REBUILD_ERROR,
                name,
                f"Rebuild {'parked' if is_parked else 'trying again'}: {error}",
                f"The old copy serves meanwhile. {retried}",
                once=is_parked,
                trace=error.trace,
            )
        is_explained = subscription.is_parked or subscription.is_rebuild_parked
        if subscription.stalled_seconds >= STALL.total_seconds() and not is_explained:
            yield self._stall(subscription)

    def _stall(self, subscription: Subscription) -> Finding:
        name, minutes = subscription.name, f"{subscription.stalled_seconds / 60:.0f} minutes"
        remedy = "See the workers' logs, and look for a lock that is held in their database."
        if subscription.rebuild_position is None:
            message = f"{name} is behind, and has not moved for {minutes}."
        else:
            message = f"The rebuild of {name} has not moved for {minutes}."
            remedy += (
                f" If the code that began it no longer runs, {self._command('replay', name)} "
                "begins it anew."
            )
        return finding(Kind.STALLED, name, message, remedy)

    def _suspensions(self, subscription: Subscription) -> Iterator[Finding]:
        name = subscription.name
        for each in subscription.suspensions:
            is_unbuilt = each.cause.method == SET_UP
            why = "as it cannot be built" if is_unbuilt else "after three timeouts in a row"
            yield finding(
                Kind.SUSPENDED_HOOK,
                f"{name}.{each.hook}",
                f"The hook {name}.{each.hook} is suspended {why}, and "
                f"misses the events after {each.after_position}. The last: {each.cause}",
                f"Remove the cause or raise its `timeout`, then run "
                f"{self._command('reactivate', name)}. If it has tables, that rebuilds them.",
                trace=each.cause.trace,
            )

    def _catch_up_hooks(self, subscription: Subscription) -> Iterator[Finding]:
        replay = self._command("replay", subscription.name)
        remedy = "Correct the hook and make up for what it missed, then run {}."
        also = f" If it has tables, {replay} fills them again and clears its errors."
        for each in subscription.uncleared_errors:
            yield self._hook_errors(subscription.name, each, remedy, also)

    def command_hook(self, errors: HookErrors) -> Finding:
        remedy = "Its requests were refused, or went on without it. Correct the hook, then run {}."
        return self._hook_errors(COMMAND_HOOKS, errors, remedy)

    def _hook_errors(self, owner: str, errors: HookErrors, remedy: str, also: str = "") -> Finding:
        clear = ("clear-errors", owner, "--hook", errors.hook, "--through", errors.newest_number)
        return finding(
            Kind.HOOK_ERRORS,
            f"{owner}.{errors.hook}",
            f"The hook {owner}.{errors.hook} has {some(errors.count, 'error')}. "
            f"The newest: {' '.join(errors.newest.message.split())}",
            remedy.format(self._command(*clear)) + also,
            trace=errors.newest.trace,
        )

    def _stale_readers(self, subscription: Subscription) -> Iterator[Finding]:
        for name in subscription.stale_readers:
            yield finding(
                Kind.STALE_READER,
                name,
                f"{name} still reads an old copy of {subscription.name}, which no longer changes.",
                "If a transaction or a backup is using it, it follows within a minute of their "
                "end. Otherwise create it again on today's views, or drop it.",
            )

    # Scheduled requests

    def schedule(
        self, backlog: ScheduleBacklog, refused: list[ScheduledRequest]
    ) -> Iterator[Finding]:
        """`refused` has the first few."""
        for each in refused:
            show, dismiss = (self._command("schedule", x, each.id) for x in ("show", "dismiss"))
            yield finding(
                Kind.REFUSED_REQUEST,
                each.id,
                f"{each.summary}, which {each.author} had scheduled for {as_time(each.at)}, was "
                f"refused: {each.refusal and each.refusal.message}",
                f"{show} has the request. Send it again if it is still wanted, then run {dismiss}.",
            )
        if (more := backlog.refused - len(refused)) > 0:
            message = f"Further scheduled requests that were refused: {more:,}."
            remedy = f"{self._command('schedule', 'list')} shows them."
            yield finding(Kind.REFUSED_REQUEST, "schedule", message, remedy)
        if backlog.overdue_seconds >= OVERDUE.total_seconds():
            message = f"A scheduled request has been due for {backlog.overdue_seconds:,.0f} s."
            remedy = "Remove what holds up writes, and see the command services' logs."
            yield finding(Kind.OVERDUE_REQUESTS, "schedule", message, remedy)

    # The queue and purgers

    def subscriber(self, subscriber: SubscriberSummary) -> Iterator[Finding]:
        name = subscriber.name
        named, failed = ("--subscriber", name), ("--subscriber", name, "--status", "error")
        retry = self._command("queue", "retry", *named)
        if subscriber.error:
            yield finding(
                Kind.FAILED_ITEMS,
                name,
                f"The subscriber {name} has {some(subscriber.error, 'queue item')} in error.",
                f"{self._command('queue', 'list', *failed)} says why. Remove the cause and run "
                f"{retry}, or give them up with {self._command('queue', 'drop', *failed)}.",
            )
        if count := subscriber.held_key_count:
            more = count - len(subscriber.held_keys)
            keys = ", ".join(subscriber.held_keys) + (f" and {more:,} more" if more else "")
            message = f"The subscriber {name} gets no later events of {keys}, held by its errors."
            yield finding(Kind.HELD_KEYS, name, message, "Retry or drop those items.")
        if subscriber.stopped_at:
            message = f"The subscriber {name} {_stopped(subscriber.stopped_at)}"
            yield finding(Kind.STOPPED_SUBSCRIBER, name, message, self._resume(*named))
        elif (oldest := subscriber.oldest_at) and self.now - oldest >= QUEUE_WAIT and not count:
            if subscriber.kind is SubscriberKind.PULL:
                remedy = "Start the program that pulls them, or unsubscribe it."
            else:
                remedy = (
                    f"If they fail, {self._command('queue', 'list', *named)} says why, and {retry} "
                    "tries again at once. If it cannot keep up, raise its `concurrency`."
                )
            message = f"The subscriber {name} has items that have waited since {as_time(oldest)}."
            yield finding(
                Kind.OLD_ITEMS, name, message, remedy, once=not subscriber.awaits_existing
            )

    def purger(self, purger: PurgerSummary) -> Iterator[Finding]:
        name = purger.name
        if purger.stopped_at:
            message = f"The purger {name} {_stopped(purger.stopped_at)}"
            yield finding(Kind.STOPPED_PURGER, name, message, self._resume("--purger", name))
        elif since := purger.failing_since:
            yield finding(
                Kind.FAILING_PURGER,
                name,
                f"The purger {name} has been failing since {as_time(since)}: {purger.error}",
                "Its cache is stale meanwhile. Remove the cause; it then catches up by itself.",
                once=self.now - since >= PURGER_RETRIES,
            )

    def _resume(self, option: str, name: str) -> str:
        resume = self._command("queue", "resume", option, name)
        return f"Mend the receiver and run {resume}, or take it out of the configuration."


def _stopped(since: datetime) -> str:
    return f"was stopped by HTTP 410 at {as_time(since)}."
