"""What a run tells."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import field

from treering.migrations.work import Work
from treering.model import commands as c
from treering.model.migrations import Amendment
from treering.model.points import Point
from treering.model.record import Record
from treering.model.values import is_same

LISTED_DIFFERENCES = 1_000


class Outcome(StrEnum):
    PUBLISHED = "published"
    # It waits in its target.
    STAGED = "staged"
    DRY_RUN = "dryRun"
    # Before this run, or by another at the same time.
    ALREADY_RAN = "alreadyRan"


class Difference(Record, frozen=True, kw_only=True):
    workspace_name: str
    node_aggregate_id: str | None = None
    origin: Point | None = None
    # A property's name, or in parentheses what else changes.
    name: str
    before: Any = None
    after: Any = None


class Report(Record, frozen=True, kw_only=True):
    version: str
    outcome: Outcome
    target_workspace_name: str = ""
    # For each step, the nodes or aggregates that its filters have let through, or its commands.
    matches: tuple[int, ...] = ()
    commands: dict[str, int] = field(default_factory=dict)
    # By workspace, the aggregates that needed more because of editors' changes.
    amended: dict[str, int] = field(default_factory=dict)
    # Of a dry run, the first thousand.
    differences: tuple[Difference, ...] = ()
    difference_count: int = 0
    # They conflict, and so get the migration only with their next rebase.
    lagging_drafts: tuple[str, ...] = ()


class Status(Record, frozen=True, kw_only=True):
    version: str
    ran_at: datetime | None = None
    # The draft in which it waits to be published.
    staged_in: str | None = None
    has_file: bool = True
    # Its steps are no longer those that ran.
    was_changed: bool = False
    comments: str = ""


class Tally:
    def __init__(self, source_name: str, with_differences: bool) -> None:
        self.matches = Counter[int]()
        self.commands = Counter[str]()
        self.amended: dict[str, set[str]] = defaultdict(set)
        self._source_name = source_name
        self._with_differences = with_differences
        self._differences: list[Difference] = []
        self._difference_count = 0

    def add_command(self, command: c.NodeCommand) -> None:
        self.commands[type(command).__name__] += 1
        if not isinstance(command, c.SetNodeProperties):
            self._add(_of_command(self._source_name, command))

    def add_work(self, work: Work) -> None:
        if self._with_differences:
            for node in work.present:
                where = self._source_name, work.before.id, node.now.origin
                self._add(*_of_values(*where, node.before.properties, node.values))

    def counted(self, amendment: Amendment) -> Amendment:
        name, id_ = amendment.workspace_name, amendment.node_aggregate_id
        if amendment.commands or any(each.changes for each in amendment.nodes):
            self.amended[name].add(id_)
        self._add(*(_of_command(name, each.parsed()) for each in amendment.commands))
        for node in amendment.nodes:
            self._add(*_of_values(name, id_, node.origin, node.replaced, node.values))
        return amendment

    def _add(self, *differences: Difference) -> None:
        if self._with_differences:
            self._difference_count += len(differences)
            self._differences += differences[: LISTED_DIFFERENCES - len(self._differences)]

    def report(self, version: str, outcome: Outcome, steps: int, target: str) -> Report:
        return Report(
            version=version,
            outcome=outcome,
            target_workspace_name=target,
            matches=tuple(self.matches[index] for index in range(steps)),
            commands=dict(self.commands),
            amended={name: len(ids) for name, ids in self.amended.items()},
            differences=tuple(self._differences),
            difference_count=self._difference_count,
        )


def _of_values(
    workspace_name: str, id_: str, origin: Point, before: dict[str, Any], after: dict[str, Any]
) -> Iterator[Difference]:
    for name in before | after:
        if not is_same(old := before.get(name), new := after.get(name)):
            yield Difference(
                workspace_name=workspace_name,
                node_aggregate_id=id_,
                origin=origin,
                name=name,
                before=old,
                after=new,
            )


def _of_command(workspace_name: str, command: c.Command) -> Difference:
    after: object
    origin, before, after = None, None, None
    match command:
        case c.MoveDimensionSpacePoint() | c.AddDimensionShineThrough():
            before, after = command.source, command.target
        case c.ChangeNodeAggregateType():
            after = command.new_node_type_name
        case c.ChangeNodeAggregateName():
            after = command.new_node_name
        case c.CoverageCommand():
            origin = command.covered_dimension_space_point
    return Difference(
        workspace_name=workspace_name,
        node_aggregate_id=getattr(command, "node_aggregate_id", None),
        origin=origin,
        name=f"({type(command).__name__})",
        before=before,
        after=after,
    )
