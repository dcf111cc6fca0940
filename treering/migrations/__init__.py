"""Running Neos's migration files, with filters and transformations of your own."""

from treering.migrations.content import Aggregate, Node
from treering.migrations.folders import run, status
from treering.migrations.functions import once, per_aggregate
from treering.migrations.reports import Difference, Outcome, Report, Status

__all__ = [
    "Aggregate",
    "Difference",
    "Node",
    "Outcome",
    "Report",
    "Status",
    "once",
    "per_aggregate",
    "run",
    "status",
]
