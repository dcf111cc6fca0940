"""Inject faults into a cluster and check its promises; then show that the checks can fail."""

import argparse
import os
import random
import signal
import statistics
import sys
import time
from pathlib import Path

# Otherwise gRPC writes a note each time that a process is started.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from tests.chaos.checks import CHECKS
from tests.chaos.faults import plan
from tests.chaos.run import Stalled, run
from tests.chaos.safeguards import SAFEGUARDS

_FAULTS_WITHOUT_SAFEGUARD = 3
_BREACHES_SHOWN = 3


def main():
    options = _parse_options()
    count, without = options.faults, SAFEGUARDS if "all" in options.without else options.without
    parts = ["faults", *without] if count else without
    _stop_after(options.deadline or 30 * count + 240 * len(parts))
    failed = []
    for part in parts:
        began, logs = time.monotonic(), options.logs.resolve() / part
        try:
            if part == "faults":
                has_passed = _withstands(count, options.seed, logs)
            else:
                has_passed = _fails_without(part, options.seed, logs)
        except Stalled as stalled:
            print(stalled)
            has_passed = False
        print(f"{'Passed' if has_passed else 'FAILED'} in {time.monotonic() - began:.0f} s.\n")
        failed += [] if has_passed else [part]
    for part in failed:
        what = f"--faults {count}" if part == "faults" else f"--without {part}"
        again = f".venv/bin/python -m tests.chaos {what} --seed {options.seed}"
        print(f"See {options.logs / part}. To run it again: {again}")
    return bool(failed)


def _parse_options():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    add("--faults", type=_positive, default=0, help="inject so many, with all safeguards in place")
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


def _withstands(count, seed, logs):
    print(f"Injecting {count} faults, with the seed {seed}.", flush=True)
    report = run(plan(seed, count), seed, logs)
    _print_figures(report)
    for check in CHECKS:
        _print_check(check, report.breaches.get(check, []))
    return not report.breaches


def _fails_without(name, seed, logs):
    safeguard = SAFEGUARDS[name]
    print(f"Without the safeguard {name}, the check {_title(safeguard.check)!r} must fail.")
    report = run([safeguard.fault] * _FAULTS_WITHOUT_SAFEGUARD, seed, logs, without=name)
    for check in dict.fromkeys([safeguard.check, *report.breaches]):
        _print_check(check, report.breaches.get(check, []))
    return safeguard.check in report.breaches


def _print_figures(report):
    history, recoveries = report.history, report.recoveries or [0]
    arrivals = [each for own in history.arrivals.values() for each in own]
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(report.faults.items()))
    print(
        f"\n{report.faults.total()} faults, {report.faults_at_commits} at a commit: {kinds}.\n"
        f"{len(history.acknowledged):,} requests with {report.events:,} events, "
        f"{len(history.reads):,} reads, {report.flushes:,} flushes, "
        f"{len(set(arrivals)):,} messages and {len(arrivals) - len(set(arrivals)):,} repeats.\n"
        f"Recovery took {statistics.median(recoveries):.1f} s in the median, "
        f"and {max(recoveries):.1f} s at most."
    )


def _print_check(check, breaches):
    print(f"  {'broken' if breaches else 'holds':6}  {_title(check)}")
    for breach in breaches[:_BREACHES_SHOWN]:
        print(f"          {breach}")
    if len(breaches) > _BREACHES_SHOWN:
        print(f"          and {len(breaches) - _BREACHES_SHOWN:,} more")


def _title(check):
    return check.__name__.replace("_", " ")


if __name__ == "__main__":
    sys.exit(main())
