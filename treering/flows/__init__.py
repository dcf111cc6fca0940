"""What step modules, interceptors, custom hooks and clients see of flows."""

from treering.flows.content import Content, Context, Database, Query, envelope
from treering.flows.jobs import (
    BatchRecord,
    BatchStatus,
    FlowDescription,
    ItemError,
    Job,
    JobStatus,
    StepDescription,
    StepResponse,
    StepStatus,
)
from treering.model.documents import document_id

__all__ = [
    "BatchRecord",
    "BatchStatus",
    "Content",
    "Context",
    "Database",
    "FlowDescription",
    "ItemError",
    "Job",
    "JobStatus",
    "Query",
    "StepDescription",
    "StepResponse",
    "StepStatus",
    "document_id",
    "envelope",
]
