"""One run of one migration: plan into the target, take editors' changes in, and publish."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from treering import errors
from treering.client import Client, Reads, Request
from treering.client.core import Progress
from treering.client.migration_calls import MigrationCalls
from treering.client.sending import new_request_id
from treering.client.whole import newest_reads, walk
from treering.migrations.catching_up import CatchUp
from treering.migrations.content import Aggregate, aggregate_of
from treering.migrations.files import MigrationFile, Step
from treering.migrations.plan import Plan, after_plans, concerns_of
from treering.migrations.reports import Outcome, Report, Tally
from treering.migrations.writing import Spool, Trial, Writer
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.identifiers import WORKSPACE_NAME_LENGTH
from treering.model.migrations import ANYTHING, MigrationRun

# After so many, the last edits stay as they are.
_PATIENT_ROUNDS = 5
_MOST_ROUNDS = 30


@dataclass(frozen=True, kw_only=True)
class Options:
    target_workspace_name: str | None
    publish: bool
    force: bool
    # Otherwise it is refused, since a misspelt name is the likelier reason.
    may_be_empty: bool
    on_progress: Progress
    on_note: Callable[[str], object]


class Run:
    def __init__(
        self,
        client: Client,
        service: MigrationCalls,
        model: ContentModel,
        file: MigrationFile,
        steps: Sequence[Step],
        options: Options,
    ) -> None:
        self._client = client
        self._service = service
        self._source = service.workspace_name
        self._model = model
        self._steps = steps
        self._options = options
        self._target = options.target_workspace_name or _default_target(file.version, self._source)
        self._run = MigrationRun(
            id=new_request_id(),
            version=file.version,
            digest=file.digest,
            concerns=concerns_of(steps, model),
            for_review=not options.publish,
        )
        # It goes on with a target that an earlier run has left for review.
        self.is_taken_up = False

    # For real

    def carry_out(self) -> Report:
        asked = self._run
        self._target, begun = self._service.begin(asked, self._target, dry_run=False)
        self._run, self.is_taken_up = (
            replace(begun, for_review=asked.for_review),
            begun.id != asked.id,
        )
        tally = Tally(self._source, with_differences=False)
        try:
            self._land(self._client.reads(begun.began_at), tally)
        except BaseException:
            self._withdraw()
            raise
        outcome = Outcome.PUBLISHED if self._options.publish else Outcome.STAGED
        return tally.report(asked.version, outcome, len(self._steps), self._target)

    def _land(self, reads: Reads, tally: Tally) -> None:
        plan = self._plan(reads)
        if not self.is_taken_up:
            self._require_confirmed(plan)
            with Writer(self._client, self._target) as writer:
                self._write(plan, self._content(reads), reads, writer, tally)
        for round_ in range(1, _MOST_ROUNDS + 1):
            try:
                late = self._service.late_changes(self._run)
                catch_up = CatchUp(self._client, plan, late, self._source)
                in_source = catch_up.in_source(reads) if self._options.publish else ()
                amendments = map(tally.counted, chain(in_source, catch_up.in_drafts()))
                amended = self._service.amend(
                    self._run, self._target, late.position, amendments, round_ > _PATIENT_ROUNDS
                )
                self._run = replace(amended, for_review=self._run.for_review)
                self._require_something(tally)
                if self._options.publish:
                    self._publish(announce=round_ == 1)
                return
            except errors.NodeWasChanged as refusal:
                if refusal.details.get("reason") != "late" or round_ == _MOST_ROUNDS:
                    raise

    def _publish(self, announce: bool) -> None:
        if announce:
            self._options.on_note(f"Publishing to {self._source}. Other writes wait meanwhile.")
        commands: list[c.Command] = [c.PublishWorkspace(workspace_name=self._target, rebase=True)]
        if self._run.is_temporary:
            commands.append(c.DeleteWorkspace(workspace_name=self._target))
        # A stream has no time limit, and room for every conflict.
        (outcome,) = self._client.send_all([Request(commands, new_request_id())])
        if isinstance(outcome, errors.TreeringError):
            outcome.message = outcome.message.removeprefix("Command 1: ")
            raise outcome

    def _withdraw(self) -> None:
        """If this fails too, the target cannot be published, and goes when the migration lands."""
        kind = c.DeleteWorkspace if self._run.is_temporary else c.DiscardWorkspace
        with suppress(errors.TreeringError):
            if not self.is_taken_up and self._service.is_staged(self._run, self._target):
                self._client.send(kind(workspace_name=self._target))

    # As a dry run

    def try_out(self, earlier: list[Plan]) -> Report:
        """On the content as the earlier plans leave it. This one's is added to them."""
        self._target, begun = self._service.begin(self._run, self._target, dry_run=True)
        reads, tally = newest_reads(self._client), Tally(self._source, with_differences=True)
        plan = self._plan(reads)
        if dropped := plan.dropped_points():
            self._options.on_note(f"It needs --force: {_dropping(dropped)}")
        opening: c.WorkspaceCommand = c.DiscardWorkspace(workspace_name=self._target)
        if not any(each.name == self._target for each in reads.find_workspaces()):
            opening = c.CreateWorkspace(
                workspace_name=self._target, base_workspace_name=self._source
            )
        trial = Trial(self._client, None if earlier else opening)
        content = map(aggregate_of, walk(reads, self._source)) if earlier else self._content(reads)
        self._write(plan, (after_plans(earlier, each) for each in content), reads, trial, tally)
        if doubt := trial.run():
            self._options.on_note(f"warning: Only a real run can tell if this clears up. {doubt}")
        if self._options.publish:
            trial.publish()
        head = reads.position or 0
        run = replace(self._run, began_at=head, source_checked_until=head, for_review=True)
        if earlier:
            run = replace(run, concerns=ANYTHING)
        catch_up = CatchUp(self._client, plan, self._service.late_changes(run), self._source)
        for amendment in catch_up.in_drafts(earlier):
            tally.counted(amendment)
        self._require_something(tally)
        earlier.append(plan)
        return tally.report(begun.version, Outcome.DRY_RUN, len(self._steps), self._target)

    # Planning

    def _plan(self, reads: Reads) -> Plan:
        return Plan(self._steps, self._model, reads.content_graph(self._source))

    def _require_confirmed(self, plan: Plan) -> None:
        if (dropped := plan.dropped_points()) and not self._options.force:
            raise errors.NodeMigrationRequireConfirmationException(
                f"{_dropping(dropped)} To do that, run it with --force."
            )

    def _require_something(self, tally: Tally) -> None:
        if not (tally.commands or tally.amended or self._options.may_be_empty or self.is_taken_up):
            raise errors.MigrationException(
                f"The migration {self._run.version} has nothing to change in {self._source!r}. "
                "Check its filters and names."
            )

    def _content(self, reads: Reads) -> Iterator[Aggregate]:
        """The aggregates that any step could be about."""
        used = reads.content_graph(self._source).find_used_node_type_names()
        concerns = self._run.concerns
        names = (
            [""] if concerns.all_node_types else [x for x in used if x in concerns.node_type_names]
        )
        found = (
            walk(
                reads,
                self._source,
                node_type_name=each,
                without_surroundings=True,
                reads_ahead=True,
            )
            for each in names
        )
        return map(aggregate_of, chain.from_iterable(found))

    def _write(
        self,
        plan: Plan,
        content: Iterable[Aggregate],
        reads: Reads,
        sink: Writer | Trial,
        tally: Tally,
    ) -> None:
        """Step by step, and then the properties. Those go first if no step can bear on them."""
        report, last = self._options.on_progress, len(self._steps)
        is_whole = self._run.concerns.all_node_types
        done, total = 0, reads.content_graph(self._source).count_all_nodes() if is_whole else 0
        with Spool() as spool:
            for index, commands in plan.global_commands.items():
                tally.matches[index] = len(commands)
                for command in commands:
                    spool.add(index, command)
            for aggregate in content:
                work = plan.work_on(aggregate, tally.matches)
                tally.add_work(work)
                for index, command in work.commands:
                    spool.add(index, command)
                for edit in plan.checked_edits(work):
                    if work.commands or not plan.has_node_steps_only:
                        spool.add(last, edit)
                    else:
                        tally.add_command(edit)
                        sink.write(edit)
                report(done := done + len(aggregate.nodes), total)
            total = done + spool.count
            for phase in spool.phases():
                for command in phase:
                    tally.add_command(command)
                    sink.write(command)
                    report(done := done + 1, total)
                sink.end_phase()
            sink.end_phase()


def _default_target(version: str, source_name: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", f"migration-{version}-{source_name}".lower())
    return name[:WORKSPACE_NAME_LENGTH]


def _dropping(points: Iterable[object]) -> str:
    return f"Updating the root removes all content at {', '.join(map(str, points))}."
