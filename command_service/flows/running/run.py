"""Takes a job from wherever it stands to its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

import structlog
from msgspec.structs import replace

from command_service.flows.definitions.flow import Flow, pick_flow
from command_service.flows.documents.loads import Load
from command_service.flows.documents.nodes import STAGING
from command_service.flows.documents.writing import Policy
from command_service.flows.jobs import responses
from command_service.flows.jobs.lease import Lease, Records
from command_service.flows.jobs.scratch import Collector, Item, Scratch
from command_service.flows.jobs.store import JobState, JobStore, Progress, now
from command_service.flows.running.batch import StepBatch
from command_service.flows.running.commit import BatchCommit
from command_service.flows.running.hook_process import HookProcess
from command_service.flows.running.output import Output
from command_service.flows.running.sent_files import note_stray_files
from command_service.flows.running.stages import Stage, stages_of, steps_of
from command_service.flows.steps import orphans, retiring
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import Surroundings
from command_service.flows.steps.timekeeper import Timekeeper
from command_service.log.transaction import Transaction
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.loading import explain
from treering.errors import InvalidArgumentException, TreeringError
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE

_log = structlog.get_logger()


def run_job(
    lease: Lease, flows: Mapping[str, Flow], model: ContentModel, thread: CodeThread
) -> None:
    state = lease.state
    try:
        flow = pick_flow(flows, state.job.flow)
        steps = steps_of(flow, state, model)
        stages = stages_of(steps, state)
        if state.stage >= len(stages):
            raise InvalidArgumentException("The flow has lost steps since the job began.")
    except TreeringError as error:
        # The configuration has changed since the job was queued.
        number = state.job.last_attempted_step or state.step_numbers[0]
        failure = responses.item_error(number, error.message)
        job = responses.counted(responses.begun(state.job, number, ""), number, [failure])
        job = responses.ended(responses.step_ended(job, number))
        return lease.save(replace(state, job=job), [failure])
    names = Scratch(lease.borrow, model.repository, state.job.job_id, 0).file_names()
    note_stray_files(flow, steps, model, names)
    stops_on_error = state.options.get("stopOnError", flow.stop_on_error) is True
    while not lease.state.job.time_ended:
        index = lease.state.stage
        stage_run = _StageRun(stages[index], lease, model, thread, stops_on_error)
        stage_run.run(is_last=index == len(stages) - 1)
    return None


class _StageRun:
    def __init__(
        self, stage: Stage, lease: Lease, model: ContentModel, thread: CodeThread, stops: bool
    ) -> None:
        self._stage = stage
        self._step = stage.step
        self._number = stage.step.configured.number
        self._lease = lease
        self._model = model
        self._timekeeper = Timekeeper(thread, lease.check)
        self._stops_on_error = stops

    def run(self, is_last: bool) -> None:
        lease, number = self._lease, self._number
        job = responses.begun(lease.state.job, number, self._step.configured.name)
        lease.save(replace(lease.state, job=job))
        errors, loads = [], None
        try:
            if not lease.state.progress.plan:
                self._collect()
            self._run_batches()
        except Exception as error:
            if not isinstance(error, TreeringError):
                _log.warning("a step failed", job=job.job_id, step=number, exc_info=error)
            errors = [responses.item_error(number, explain(error))]
            loads = {k: v for k, v in lease.state.whole_loads.items() if k != number}
        job = responses.step_ended(responses.counted(lease.state.job, number, errors), number)
        must_stop = self._stops_on_error and any(each.error_count for each in job.step_responses)
        state = replace(
            lease.state,
            job=responses.ended(job, must_stop) if must_stop or is_last else job,
            stage=lease.state.stage + 1,
            progress=Progress(),
            whole_loads=lease.state.whole_loads if loads is None else loads,
        )
        lease.save(state, errors)

    def _surroundings(self, plan: int) -> Surroundings:
        lease, model = self._lease, self._model
        return Surroundings(
            lease.documents(model, self._stage.source),
            lease.documents(model, self._stage.target),
            Scratch(lease.borrow, model.repository, lease.state.job.job_id, plan),
            self._timekeeper,
            lease.state.load_plans,
        )

    # Before the batches

    def _collect(self) -> None:
        lease, step = self._lease, self._step
        lease.advance(self._set_up_workspaces)
        state, plan = lease.state, lease.version
        around = self._surroundings(plan)
        collector = Collector(around.scratch, lease)
        if self._stage.retires:
            self._collect_missing(around, collector)
        else:
            step.collect(around, collector)
        if isinstance(step, IngestionStep) and not self._stage.retires:
            state = replace(state, load_plans=(*state.load_plans, plan))
        # A query that finds nothing at all is more likely wrong than every record is gone.
        is_whole = not step.has_unidentified if isinstance(step, IngestionStep) else collector.count
        if is_whole and step.options.write_step_output and not self._stage.retires:
            state = replace(state, whole_loads=state.whole_loads | {self._number: plan})
        collector.save()
        total = 0 if self._stage.retires else collector.count
        job = responses.counted(state.job, self._number, total_items=total)
        progress = Progress(plan=plan, items=collector.count)
        lease.save(replace(state, job=job, progress=progress))

    def _collect_missing(self, around: Surroundings, collector: Collector) -> None:
        if not (plan := self._lease.state.whole_loads.get(self._number)):
            return
        if isinstance(self._step, IngestionStep):
            total = retiring.collect_missing(self._step, around, plan, collector)
            if not self._stage.is_derived:
                retiring.require_small_share(self._step, collector.count, total)
        else:
            orphans.collect_orphans(self._step, around, self._on_missing(), collector)

    def _set_up_workspaces(self, transaction: Transaction, _: JobStore) -> tuple[JobState, Records]:
        state, graph = self._lease.state, transaction.graph
        writer = self._lease.writer(transaction, Policy())
        for name in {self._stage.source, self._stage.target}:
            workspace = graph.workspace(name)
            if workspace is None and name == STAGING:
                writer.apply([c.CreateRootWorkspace(workspace_name=name)])
            elif workspace is None and name == state.job.workspace_name:
                writer.apply([c.CreateWorkspace(workspace_name=name, base_workspace_name=LIVE)])
            elif workspace and workspace.base_name and not workspace.has_changes:
                # An empty draft catches up, so that its diff is against today's content.
                base = graph.workspace(workspace.base_name)
                if workspace.is_outdated(base):
                    writer.apply([c.RebaseWorkspace(workspace_name=name)])
        return state, ()

    # Batches

    def _run_batches(self) -> None:
        lease, step = self._lease, self._step
        around = self._surroundings(lease.state.progress.plan)
        with ExitStack() as stack:
            hooks = [
                stack.enter_context(closing(HookProcess(each, lease.check)))
                for each in step.configured.hooks
            ]
            while turns := self._next_turns(around.scratch):
                self._timekeeper.require_patience()
                started = now()
                if self._stage.retires:
                    output = self._retiring(around, [item for _, item in turns])
                else:
                    output = StepBatch(step, around, lease, hooks, turns).run()
                output.items = around.scratch.located(output.items, around.load_plans)
                commit = BatchCommit(
                    self._stage, lease, around.scratch, output, turns[-1][0], started
                )
                try:
                    lease.advance(commit)
                except TreeringError as error:
                    output.fail(f"The batch could not be written: {error.message}")
                    lease.advance(commit)

    def _next_turns(self, scratch: Scratch) -> list[tuple[int, Item]]:
        """Deferred items get their turns after all others, in batches of their own."""
        job, progress = self._lease.state.job, self._lease.state.progress
        response = responses.response_of(job, self._number)
        if self._stops_on_error and (response.failed_items or response.failed_batches):
            return []
        rounds = 1 if progress.after_turn < progress.items else 2
        turns = scratch.items(progress.after_turn, rounds * progress.items, self._step.batch_size)
        return turns[: self._step.how_many_fit([item for _, item in turns])]

    def _retiring(self, around: Surroundings, items: Sequence[Item]) -> Output:
        step, on_missing = self._step, self._on_missing()

        def is_gone(load: Load) -> bool:
            if isinstance(step, IngestionStep):
                return load.name == step.full_name
            return orphans.is_retiring(load, step, on_missing)

        contents = retiring.retire(around, items, is_gone, on_missing)
        return Output({x.number: x for x in items}, self._stage.target, contents=contents)

    def _on_missing(self) -> dict[str, str]:
        """By the name of each load. One whose files were not whole retires nothing at all."""
        if isinstance(self._step, IngestionStep):
            return {self._step.full_name: self._step.options.on_missing}
        state, loads = self._lease.state, self._stage.loads
        spared = {x.full_name for x in loads if x.configured.number not in state.whole_loads}
        return {name: mode for name, mode in state.on_missing.items() if name not in spared}
