"""Runs each bench_*.py, or those whose name contains an argument, and reports the figures."""

import importlib
import pkgutil
import sys

from tests import benchmarks
from tests.benchmarks.report import Report

report = Report()
for module in pkgutil.iter_modules(benchmarks.__path__):
    if module.name.startswith("bench_") and any(x in module.name for x in sys.argv[1:] or [""]):
        print(f"\n{module.name}", flush=True)
        importlib.import_module(f"tests.benchmarks.{module.name}").run(report)
report.save()
