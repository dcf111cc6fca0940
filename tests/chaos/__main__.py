"""Inject faults into a cluster and check its promises; then show that the checks can fail."""

import argparse
import math
import os
import random
import signal
import statistics
import sys
import time
from functools import partial
from pathlib import Path

# Otherwise gRPC writes a note each time that a process is started.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from tests.chaos.checks import CHECKS
from tests.chaos.cluster import Layout
from tests.chaos.faults import FAMILIES, plan
from tests.chaos.run import run
from tests.chaos.safeguards import SAFEGUARDS
from tests.chaos.timeline import Timeline
from treering.logs import configure_logging

_BREACHES_SHOWN = 3


def main():
    # Each client would say so when the log has lost its write.
    configure_logging("error")
    options = _parse_options()
    parts = [*_runs_with_faults(options), *_runs_without_safeguards(options)]
    _stop_after(options.deadline or 30 * options.faults + 400 * len(parts))
    failed = []
    for name, arguments, passes in parts:
        began = time.monotonic()
        has_passed = passes(options.seed, options.logs.resolve() / name)
        print(f"{'Passed' if has_passed else 'FAILED'} in {time.monotonic() - began:.0f} s.\n")
        failed += [] if has_passed else [(name, arguments)]
    for name, arguments in failed:
        again = f".venv/bin/python -m tests.chaos {arguments} --seed {options.seed}"
        print(f"See {options.logs / name}. To run it again: {again}")
    return bool(failed)


def _runs_with_faults(options):
    """The layouts share the faults."""
    layouts, families = options.layout or list(Layout), options.only or list(FAMILIES)
    only = "".join(f" --only {each}" for each in options.only)
    for index, layout in enumerate(layouts):
        if count := len(range(index, options.faults, len(layouts))):
            faults = plan(f"{options.seed} {layout}", count, families)
            arguments = f"--faults {count} --layout {layout}{only}"
            yield layout, arguments, partial(_withstands, faults, layout)


def _runs_without_safeguards(options):
    for name in SAFEGUARDS if "all" in options.without else options.without:
        yield name, f"--without {name}", partial(_fails_without, name)


def _parse_options():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    add("--faults", type=_positive, default=0, help="inject so many, with all safeguards in place")
    add(
        "--only",
        action="append",
        choices=FAMILIES,
        default=[],
        help="faults of this family alone; can be repeated",
    )
    add(
        "--layout",
        action="append",
        type=Layout,
        choices=Layout,
        help="default: half of the faults in each",
    )
    add(
        "--without",
        action="append",
        choices=["all", *SAFEGUARDS],
        default=[],
        help="a run without this safeguard, in which a check must fail; can be repeated",
    )
    add("--deadline", type=_positive, metavar="SECONDS", help="give up after this long")
    add("--logs", type=Path, default=Path("build/chaos"), help="default: build/chaos")
    options = parser.parse_args()
    if not (options.faults or options.without):
        parser.error("give --faults, --without or both")
    return options


def _positive(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _stop_after(seconds):
    """By an exception, so that all that was started is stopped on the way out."""
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"Gave up after {seconds} s."))
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda *_: sys.exit("Interrupted."))
    signal.alarm(seconds)


def _withstands(faults, layout, seed, logs):
    print(f"Injecting {len(faults)} faults into {layout}, with the seed {seed}.", flush=True)
    report = run(faults, layout, seed, logs)
    if report.outcome.is_at_rest:
        _print_figures(report)
    for check in CHECKS:
        _print_check(check, report.breaches.get(check))
    return not any(report.breaches.values())


def _fails_without(name, seed, logs):
    safeguard = SAFEGUARDS[name]
    print(f"Without the safeguard {name}, the check {_title(safeguard.check)!r} must fail.")
    report = run([safeguard.fault] * safeguard.tries, safeguard.layout, seed, logs, without=name)
    _print_check(safeguard.check, found := report.breaches.get(safeguard.check))
    for check, others in report.breaches.items():
        if others and check is not safeguard.check:
            _print_check(check, others, most=0 if found else _BREACHES_SHOWN)
    return bool(found)


def _print_figures(report):
    history, outcome, recoveries = report.history, report.outcome, report.recoveries or [0]
    calls, timeline = history.calls, Timeline(history, outcome.log)
    acknowledged = [name for name, call in calls.items() if call.position is not None]
    lost = sum(timeline.lost_at(each) < math.inf for each in acknowledged)
    arrivals = [each for own in history.arrivals.values() for each in own]
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(report.faults.items()))
    print(
        f"\n{report.faults.total()} faults, {report.faults_at_commits} at a commit: {kinds}.\n"
        f"{len(acknowledged):,} requests were acknowledged and "
        f"{sum(bool(each.refusal) for each in calls.values()):,} refused; "
        f"the log has {len(outcome.log):,} events, and {len(outcome.jobs):,} jobs ran.\n"
        f"{len(history.losses)} failovers lost commits, with {lost:,} acknowledged requests.\n"
        f"{len(history.reads):,} reads, {len(history.sightings):,} cached pages, "
        f"{len(outcome.flushes):,} flushes, "
        f"{len(set(arrivals)):,} messages and {len(arrivals) - len(set(arrivals)):,} repeats.\n"
        f"Recovery took {statistics.median(recoveries):.1f} s in the median, "
        f"and {max(recoveries):.1f} s at most."
    )
    if history.resumptions:
        print(f"After a failover, writes resumed within {max(history.resumptions):.1f} s.")


def _print_check(check, breaches, most=_BREACHES_SHOWN):
    """`breaches` is None if the check could not be made."""
    verdict = "unknown" if breaches is None else "broken" if breaches else "holds"
    print(f"  {verdict:7}  {_title(check)}")
    for breach in (breaches or [])[:most]:
        print(f"           {breach}")
    if 0 < most < len(breaches or []):
        print(f"           and {len(breaches) - most:,} more")


def _title(check):
    return check.__name__.replace("_", " ")


if __name__ == "__main__":
    sys.exit(main())
