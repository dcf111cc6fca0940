"""One batch on its way through hooks, interceptors and the step's module, outside the lock."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from command_service.flows.definitions.artifacts import When
from command_service.flows.documents.changes import Change, ChangingDatabase, enveloped
from command_service.flows.documents.entities import Disagreement
from command_service.flows.documents.last_source import Supplier
from command_service.flows.documents.loads import loads_of
from command_service.flows.documents.replaced import Replaced
from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.documents.writing import STAMPS, Policy
from command_service.flows.jobs.lease import Lease
from command_service.flows.jobs.scratch import Claim, Item
from command_service.flows.jobs.store import now
from command_service.flows.running.accounting import accounted_for
from command_service.flows.running.duplicates import Duplicates, states_of, taken_care_of
from command_service.flows.running.hook_process import HookProcess
from command_service.flows.running.output import Output
from command_service.flows.steps.custom import CustomStep
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.own_output import mark_new
from command_service.flows.steps.step import BatchWork, Step, Surroundings, as_contents
from treering._server.runtime.calling import CallFailed
from treering._server.runtime.loading import explain
from treering.flows import Content


class _BatchFailed(Exception):
    pass


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as failure:
        raise _BatchFailed(f"{culprit} failed: {failure.reason}") from None
    except Exception as error:
        raise _BatchFailed(f"{culprit} failed: {explain(error)}") from None


class StepBatch:
    def __init__(
        self,
        step: Step,
        around: Surroundings,
        lease: Lease,
        hooks: Sequence[HookProcess],
        turns: Sequence[tuple[int, Item]],
    ) -> None:
        self._step = step
        self._around = around
        self._lease = lease
        self._hooks = hooks
        self._first_turn = turns[0][0]
        self._hooks_scope = f"hooks {around.scratch.plan} {self._first_turn}"
        self._items = {item.number: item for _, item in turns}
        self._claims: dict[int, dict[str, Claim]] = {}
        self._dealt_with: set[str] = set()
        self._hooks_disagreements: list[Disagreement] = []
        self._read: dict[str, Content] = {}
        self._records: dict[int, list[str]] = {}
        dry_run = {"dryRun": True} if lease.state.job.dry_run else {}
        self._work = BatchWork(
            around,
            options=copy.deepcopy(dict(step.configured.options)) | dry_run,
            stops_on_error=step.options.stop_on_error,
            is_second_round=self._first_turn != turns[0][1].number,
            failures={item.number: item.error for _, item in turns if item.error},
        )

    def run(self) -> Output:
        work, step = self._work, self._step
        stamped = [k for k, v in step.options.headers.items() if _substituted(v, "", "") != v]
        workspace, supplied = self._around.target.workspace_name, set[tuple[str, str]]()
        policy = Policy(stamped, step.owns_mastering, self._read, self._supplier(), supplied)
        output = Output(self._items, workspace, policy, work.failures)
        output.records, output.aims = self._records, work.aims
        output.hooks_disagreements = self._hooks_disagreements
        try:
            contents = self._phases()
        except _BatchFailed as failure:
            output.fail(str(failure))
        else:
            if step.options.write_step_output:
                output.contents, output.changes = contents, work.changes
                supplied.update((workspace, each.uri) for each in contents)
            output.deferred, output.marks, output.follows = work.deferred, work.marks, work.follows
            output.claims, output.late_failures = self._claims, work.late_failures
        output.skipped, output.stops_on_error = work.skipped, work.stops_on_error
        return output

    def _supplier(self) -> Supplier:
        step = self._step
        return Supplier(
            name=step.full_name,
            job_id=self._lease.state.job.job_id,
            overwrite=step.options.overwrite,
            repeats=step.configured.has_extensions or isinstance(step, CustomStep),
            lists_all=step.owns_mastering,
        )

    def _phases(self) -> list[Content]:
        work, step, around = self._work, self._step, self._around
        if work.failures and work.stops_on_error:
            return []
        with _blaming("Reading the batch"):
            content = step.read(around, [x for x in self._items.values() if not x.error])
            for each in content:
                self._records[each.item or 0] = [x.uri for x in loads_of(each.context.metadata)]
        if (
            isinstance(step, CustomStep)
            and around.source.workspace_name == around.target.workspace_name
        ):
            self._read |= {each.uri: copy.deepcopy(each) for each in content}
            with _blaming("Reading the batch"):
                for each in content:
                    Replaced(each, step.full_name).restore()
        if content:
            content = self._call_hooks(content, around.source, run_before=True)
            content = self._intercept(content, around.source, When.BEFORE_MAIN)
        work.content = self._numbered(content)
        with _blaming("The step"):
            content = step.run(work) if work.content else []
            # A module's output is all its own, so it may have made it of whatever it has read.
            self._dealt_with |= work.met.pop(around.target.workspace_name, set())
            content = [each for each in content if each.item not in work.failures]
            for each in content:
                self._finish(each)
        all_failed = work.failures and all(each.item in work.failures for each in work.content)
        if all_failed or (work.failures and work.stops_on_error):
            work.changes.clear()
            return []
        if not work.content:
            return []
        made = [(each.item or 0, each.uri) for each in content]
        content = self._intercept(content, around.target, When.BEFORE_CONTENT_PERSISTED)
        content = self._call_hooks(content, around.target, run_before=False)
        with _blaming("The step"):
            return self._settled(accounted_for(content, made, work, self._items))

    def _settled(self, content: list[Content]) -> list[Content]:
        work, step, target = self._work, self._step, self._around.target
        if step.on_duplicate:
            duplicates = Duplicates(work, self._items, step.on_duplicate)
            dealt_with = self._dealt_with
            if self._hooks:
                uris = (each.uri for each in content)
                dealt_with |= self._around.scratch.marked(self._hooks_scope, uris)
            content, self._claims = duplicates.resolved(content, dealt_with), duplicates.claims
        self._mark_own_output([*((target.workspace_name, x) for x in content), *work.changes])
        return content

    def _mark_own_output(self, changes: Sequence[Change]) -> None:
        step, source = self._step, self._around.source
        if not (isinstance(step, IngestionStep) or step.owns_mastering):
            documents = (each for each in changes if isinstance(each, tuple))
            own = (each for name, each in documents if name == source.workspace_name)
            mark_new(own, step.full_name, source)

    def _numbered(self, content: list[Content]) -> list[Content]:
        """What was removed from the input is skipped, and what was added is a further item."""
        kept = set()
        for each in content:
            if each.item not in self._items or each.item in kept:
                each.item = -len(self._items)
                self._items[each.item] = Item(str(each.uri), each.item)
            kept.add(each.item)
        self._work.skipped = self._items.keys() - kept - self._work.failures.keys()
        return content

    def _finish(self, content: Content) -> None:
        """Add the stamps, and what the step's options give to all its output."""
        step, job, time = self._step, self._lease.state.job, now().isoformat()
        context, options = content.context, step.options
        content.value = enveloped(content.value)
        if content.value is not None:
            stamps = (time, job.user, job.flow, step.configured.name, job.job_id)
            context.metadata = context.metadata | dict(zip(STAMPS, stamps, strict=True))
        if not step.takes_configured_context(content):
            return
        collections = [*context.collections, *options.collections, *options.additional_collections]
        context.collections = list(dict.fromkeys(collections))
        context.permissions = context.permissions | {
            role: sorted({*context.permissions.get(role, ()), *capabilities})
            for role, capabilities in step.permissions.items()
        }
        if content.value is not None and options.headers:
            headers = _substituted(options.headers, time, job.user)
            content.envelope["headers"] = content.envelope["headers"] | headers

    def _intercept(
        self, content: list[Content], stored: StoredDocuments, when: When
    ) -> list[Content]:
        work = self._work
        for each in self._step.configured.interceptors:
            if each.when is when:
                own = {
                    "content": content,
                    "options": work.options,
                    "database": work.database(stored),
                }
                with _blaming(f"The interceptor {each.code.reference}"):
                    offered = copy.deepcopy(dict(each.vars)) | own
                    before = states_of(content) if each.code.takes("database") else set()
                    known_changes = len(work.changes)
                    self._around.timekeeper.run(partial(each.code, **offered))
                    as_contents(content)
                    self._note_care(before, content, work.changes[known_changes:])
        return content

    def _call_hooks(
        self, content: list[Content], stored: StoredDocuments, run_before: bool
    ) -> list[Content]:
        step, state = self._step.configured, self._lease.state
        for index, process in enumerate(self._hooks):
            if process.hook.settings.run_before != run_before:
                continue
            offered = {
                "uris": [each.uri for each in self._items.values() if not each.error],
                "options": self._work.options,
                "flow_name": step.flow_name,
                "step_number": step.number,
                "step": {"name": step.name, "type": str(step.type), "options": step.options},
            }
            saved: list[Change] = []
            database = ChangingDatabase(stored, saved, self._work.met[stored.workspace_name])
            with _blaming(f"The custom hook {process.hook.code.reference}"):
                before = states_of(content) if process.hook.code.takes("database") else set()
                with self._around.timekeeper.counting_timeouts():
                    content = process.call(content, offered, database)
                self._note_care(before, content, saved)
                if saved:
                    self._mark_own_output(saved)
                    self._remember_met(content)
                    # If the batch runs again after a crash, this id keeps them from being doubled.
                    request_id = f"{state.job.job_id}/{step.number}/{self._first_turn}/{index}"
                    self._hooks_disagreements += self._lease.write(
                        saved,
                        Policy(supplier=self._supplier()),
                        process.hook.settings.user,
                        request_id,
                    )
        return content

    def _note_care(
        self, before: set[tuple[str, str]], after: list[Content], saved: Sequence[Change]
    ) -> None:
        target = self._around.target
        met = self._work.met.pop(target.workspace_name, set())
        self._dealt_with |= taken_care_of(met, before, after, saved, target)

    def _remember_met(self, content: list[Content]) -> None:
        """If the batch runs again, a hook no longer finds the duplicate that it has archived."""
        uris = self._dealt_with & {str(each.uri) for each in content}
        if marks := [(self._hooks_scope, each) for each in uris]:
            self._lease.write_scratch(partial(self._around.scratch.mark, marks=marks))


def _substituted(value: Any, time: str, user: str) -> Any:
    if isinstance(value, dict):
        return {key: _substituted(item, time, user) for key, item in value.items()}
    if isinstance(value, list):
        return [_substituted(item, time, user) for item in value]
    return time if value == "currentDateTime" else user if value == "currentUser" else value
