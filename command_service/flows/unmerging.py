"""Unmerging, as one request."""

from __future__ import annotations

from command_service.flows.definitions.artifacts import StepType
from command_service.flows.documents.nodes import entity_type_of, index_pattern, matches
from command_service.flows.documents.stored import read_documents
from command_service.flows.documents.writing import DocumentWriter, Policy
from command_service.flows.jobs.store import JobStore
from command_service.flows.running.runner import JobRunner
from command_service.flows.steps.mastered import Mastered, sources_query
from command_service.log.transaction import Transaction
from treering._server.graph.records import LATEST
from treering._server.graph.source import require_workspace
from treering.errors import DocumentIsNotMerged, JobIsRunning
from treering.flows import document_id
from treering.hooks.command import Caller


def unmerge(
    runner: JobRunner,
    workspace: str,
    uri: str,
    blocks: bool,
    caller: Caller,
    transaction: Transaction,
) -> None:
    graph, node_types = transaction.graph, transaction.model.node_types
    view = graph.view(require_workspace(graph, workspace))
    merged = read_documents(view, [document_id(uri)]).get(uri)
    entities = Mastered((merged and entity_type_of(merged.instance, node_types)) or "")
    if not merged or not entities.sources_of(merged):
        raise DocumentIsNotMerged(f"{workspace!r} has no merged document {uri!r:.200}.")
    _require_no_mastering(runner, JobStore(transaction.connection, runner.repository.id))
    query = sources_query(uri)
    candidates = view.ids_with_properties(index_pattern(query, node_types), LATEST)
    sources = [each for each in read_documents(view, candidates).values() if matches(each, query)]
    sources.sort(key=lambda each: each.uri)
    writer = DocumentWriter(
        transaction, runner.repository.handler, caller.author, Policy(owns_mastering=True), caller
    )
    writer.apply((workspace, each) for each in entities.unmerge(merged, sources, blocks))


def _require_no_mastering(runner: JobRunner, store: JobStore) -> None:
    """A step that has read the sources before would merge them again."""
    if waiting := store.next_job():
        job = store.get(waiting[0]).state.job
        flow = runner.flows.get(job.flow)
        step = flow.steps.get(job.last_attempted_step) if flow else None
        if step and step.type in (StepType.MATCHING, StepType.MERGING, StepType.MASTERING):
            raise JobIsRunning(f"The job {job.job_id} is mastering; unmerge when it has ended.")
