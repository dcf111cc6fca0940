"""What step modules, interceptors, custom hooks and clients see of flows."""

from treering.flows.content import Content, Context, Database, Query, envelope
from treering.flows.jobs import (
    BatchRecord,
    BatchStatus,
    Difference,
    FlowDescription,
    ItemError,
    Job,
    JobStatus,
    Preview,
    StepDescription,
    StepResponse,
    StepStatus,
    Tally,
)
from treering.model.documents import document_id

__all__ = [
    "BatchRecord",
    "BatchStatus",
    "Content",
    "Context",
    "Database",
    "Difference",
    "FlowDescription",
    "ItemError",
    "Job",
    "JobStatus",
    "Preview",
    "Query",
    "StepDescription",
    "StepResponse",
    "StepStatus",
    "Tally",
    "document_id",
    "envelope",
]
