"""Runs the modules of one suite, bench_*.py or large_*.py, and reports their figures."""

import argparse
import importlib
import pkgutil
import time
from pathlib import Path

from tests import benchmarks
from tests.benchmarks.report import Report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--large", action="store_true")
parser.add_argument("only", nargs="*", default=[""], help="parts of the modules' names")
options = parser.parse_args()

prefix, file = ("large_", "bench-large.json") if options.large else ("bench_", "bench.json")
suite = [x.name for x in pkgutil.iter_modules(benchmarks.__path__) if x.name.startswith(prefix)]
chosen = [name for name in suite if any(part in name for part in options.only)]
if not chosen:
    parser.error(f"choose from {', '.join(suite)}")

report = Report(Path("build", file))
for name in chosen:
    print(f"\n{name}", flush=True)
    start = time.monotonic()
    importlib.import_module(f"tests.benchmarks.{name}").run(report)
    print(f"  ({time.monotonic() - start:.0f} s)")
    report.save()
