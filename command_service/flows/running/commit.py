"""The request that ends a batch: its documents, its counts and the job's progress, all at once."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from command_service.flows.jobs import responses
from command_service.flows.jobs.lease import Lease, Records
from command_service.flows.jobs.scratch import Scratch
from command_service.flows.jobs.store import JobState, JobStore, now
from command_service.flows.running.output import Output, Written
from command_service.flows.running.stages import Stage
from command_service.flows.steps import orphans
from command_service.flows.steps.ingestion import IngestionStep
from command_service.log.transaction import Transaction
from treering.flows import BatchRecord, BatchStatus, Difference, ItemError, Job


@dataclass(frozen=True)
class BatchCommit:
    stage: Stage
    lease: Lease
    scratch: Scratch
    output: Output
    last_turn: int
    started: datetime

    @property
    def _number(self) -> int:
        return self.stage.step.configured.number

    def __call__(self, transaction: Transaction, store: JobStore) -> tuple[JobState, Records]:
        state, output = self.lease.state, self.output
        written = output.write(transaction, self.lease.writer(transaction, output.policy))
        errors, deferred = self._errors(written), set()
        if not written.batch_failure:
            # An item that users' code has added is negative, and has no later turn.
            deferred = {x for x in output.deferred if x > 0 and x not in written.failures}
            self._remember(store, written, deferred)
        if state.pruning_steps and not self.stage.retires:
            self._remember_yields(store, written)
        skipped = len(output.skipped - written.failures.keys() - deferred)
        successful = len(output.items) - len(errors) - skipped - len(deferred)
        counts = {
            "total_items": sum(each < 0 for each in output.items),
            "successful_items": successful,
            "failed_items": len(errors),
            "skipped_items": skipped,
            "failed_batches" if errors else "successful_batches": 1,
            "written_documents": written.documents,
        }
        if self.stage.retires:
            counts = {"retired_documents": self._count_retired(store, written)}
        job = responses.counted(state.job, self._number, errors, **counts)
        differences = [
            responses.difference(self._number, each)
            for each in (*output.hooks_disagreements, *written.disagreements)
        ]
        job = responses.with_differences(job, self._number, differences)
        progress = replace(state.progress, after_turn=self.last_turn)
        records = self._records(job, errors, differences, successful)
        return replace(state, job=job, progress=progress), records

    def _errors(self, written: Written) -> list[ItemError]:
        """Those who are at fault come first."""
        output, reasons = self.output, dict(sorted(written.failures.items()))
        if written.batch_failure:
            rest = [x for x in output.items if x not in reasons and x not in output.skipped]
            reasons |= dict.fromkeys(rest, written.batch_failure)
        items = ((output.items[number], reason) for number, reason in reasons.items())
        return [responses.item_error(self._number, why, x.uri, x.file, x.line) for x, why in items]

    def _remember(self, store: JobStore, written: Written, deferred: set[int]) -> None:
        output, scratch = self.output, self.scratch
        kept = (keys for number, keys in output.marks.items() if number not in written.failures)
        marks: list[tuple[object, str]] = [(scratch.plan, key) for keys in kept for key in keys]
        scratch.mark(store, marks + [(output.workspace_name, uri) for uri in written.uris])
        claims = (each for number, each in output.claims.items() if number not in written.failures)
        if claimed := {uri: claim for each in claims for uri, claim in each.items()}:
            scratch.claim(store, claimed)
        for number in deferred:
            scratch.defer(store, number, number + self.lease.state.progress.items)

    def _remember_yields(self, store: JobStore, written: Written) -> None:
        """For retiring the rest. To change a document that one has read is not to yield it."""
        output = self.output
        failed = output.items.keys() if written.batch_failure else written.failures.keys()
        records = [x for n in failed for x in (output.items[n].uri, *output.records.get(n, ()))]
        uris = {each.uri for each in output.contents} - output.policy.read.keys()
        if isinstance(self.stage.step, IngestionStep):
            uris.clear()
        uris.update(uri for number in failed for uri in output.aims.get(number, ()))
        scope = orphans.yielded_in(output.workspace_name)
        marks = [(orphans.FAILED, x) for x in records] + [(scope, x) for x in uris]
        self.scratch.mark(store, marks)

    def _count_retired(self, store: JobStore, written: Written) -> int:
        """A record counts once, however many documents go with it in staging and in final."""
        uris, scope = set(written.uris), f"retired {self._number}"
        records = (each.record for each in self.output.items.values() if each.uri in uris)
        return self.scratch.mark(store, [(scope, each) for each in records])

    def _records(
        self, job: Job, errors: list[ItemError], differences: list[Difference], successful: int
    ) -> Records:
        options = self.stage.step.options
        if options.disable_job_output:
            return ()
        wanted = options.enable_batch_output
        if self.stage.retires or wanted == "never" or (wanted == "onFailure" and not errors):
            return [*errors, *differences]
        response = responses.response_of(job, self._number)
        status = BatchStatus.FINISHED_WITH_ERRORS if successful else BatchStatus.FAILED
        record = BatchRecord(
            step_number=self._number,
            batch_number=response.successful_batches + response.failed_batches,
            status=status if errors else BatchStatus.FINISHED,
            uris=tuple(x.uri for x in self.output.items.values() if x.number > 0 and x.uri),
            time_started=self.started,
            time_ended=now(),
            error=str(errors[0]) if errors else "",
        )
        return [*errors, *differences, record]
