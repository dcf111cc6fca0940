"""Figures: taken, printed as they come, and saved."""

import json
import operator
import os
import statistics
import time

ROUNDS = int(os.environ.get("ROUNDS") or 3)
PROCESSES = ("client", "services", "postgres")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_ms(work, rounds, prepare=lambda round_: None):
    """`work` and `prepare` get the round's number; only `work` is timed."""
    return statistics.median(in_turns([work], rounds, prepare)[0])


def in_turns(works, rounds, prepare=lambda round_: None):
    """Each work's times in ms. They take turns, so that all meet the same noise."""
    times = [[] for _ in works]
    for round_ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            prepare(round_)
            start = time.perf_counter()
            work(round_)
            taken.append(1000 * (time.perf_counter() - start))
    return times


class Report:
    def __init__(self, path):
        self._path = path
        self._figures = []

    def add(self, name, value, baseline=None, at_least=None, at_most=None, cost=None):
        """The name ends in the unit. A target is for the ratio to the baseline, if there is one.

        The cost is that of one call, command, event or row.
        """
        ratio = value / baseline if baseline else None
        holds, target = (operator.ge, at_least) if at_most is None else (operator.le, at_most)
        met = None if target is None else holds(value if ratio is None else ratio, target)
        self._figures.append(
            {
                "name": name,
                "value": value,
                "baseline": baseline,
                "ratio": ratio,
                "target": target,
                "met": met,
                "cpuMs": cost and {x: 1000 * getattr(cost, x) for x in PROCESSES},
                "statements": cost and cost.statements,
            }
        )
        against = f"  {ratio:.2f} x {baseline:,.2f}" if ratio else ""
        verdict = "" if met is None else f"  target {target:,}: {'met' if met else 'MISSED'}"
        print(f"  {name:<76}{value:>12,.2f}{against}{verdict}", flush=True)
        if cost:
            cpu = ", ".join(f"{1000 * getattr(cost, x):.3f} {x}" for x in PROCESSES)
            print(f"      each: {cost.statements:.3f} statements; CPU ms: {cpu}", flush=True)

    def save(self):
        self._path.parent.mkdir(exist_ok=True)
        self._path.write_text(json.dumps(self._figures, indent=1) + "\n")
