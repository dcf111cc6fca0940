"""Finding and repairing the content that no longer fits its node types and dimensions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from msgspec.structs import replace

from treering import limits
from treering.client.core import CoreClient, Progress
from treering.client.drafts import Draft
from treering.client.sending import Sent
from treering.client.survey import Survey
from treering.client.whole import newest_reads, require_whole_sight
from treering.errors import (
    BaseWorkspaceHasBeenModifiedInTheMeantime,
    PermissionDenied,
    ServiceUnavailable,
    WorkspaceDoesNotExist,
)
from treering.model.commands import RepairNodeAggregate
from treering.model.content_model import ModelSource
from treering.model.drift.tally import Tally
from treering.model.findings import Finding, FindingType, Remedy, RepairReport
from treering.model.identifiers import LIVE, WORKSPACE_NAME_LENGTH

# A repair can uncover another: a new language needs a root's tethered children, and so on.
_MOST_ROUNDS = 10
# One repair of these mends a whole point, for all node types.
_OF_WHOLE_POINTS = (
    FindingType.FALLBACK_COVERAGE_MISSING,
    FindingType.ORIGIN_NOT_ALLOWED,
    FindingType.NODE_COVERS_GENERALIZATION_OR_PEERS,
)


class Drift:
    """`client.drift`. It raises `PermissionDenied` where the token cannot see every node."""

    def __init__(self, client: CoreClient) -> None:
        self._client = client

    def findings(
        self,
        workspace_name: str | None = None,
        *,
        node_type_name: str | None = None,
        against: ModelSource | None = None,
        only_pending: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> Iterator[Finding]:
        """All that a workspace shows. Without one: all of each root workspace, and what the
        pending changes of each draft add. `only_pending` gives the latter alone.

        `against` takes the place of the model that is deployed.
        """
        reads = newest_reads(self._client)
        if workspace_name:
            scopes = {workspace_name: only_pending}
        else:
            workspaces = reads.find_workspaces()
            scopes = {x.name: False for x in workspaces if not (x.base_name or only_pending)}
            scopes |= {x.name: True for x in workspaces if x.has_changes}
        survey = Survey(self._client, against, node_type_name, on_progress)
        survey.require_known_type(reads, scopes)
        return chain.from_iterable(
            (survey.pending if is_pending else survey.whole)(reads, name)
            for name, is_pending in scopes.items()
        )

    def repair(
        self,
        workspace_name: str = LIVE,
        *,
        node_type_name: str | None = None,
        target_workspace_name: str | None = None,
        allow_removal: bool = False,
        publish: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> RepairReport:
        """Repairs in a draft on the workspace, which is called `repair-WORKSPACE` by default."""
        client, reads = self._client, newest_reads(self._client)
        require_whole_sight(reads, workspace_name)
        survey = Survey(client, None, node_type_name, on_progress)
        survey.require_known_type(reads, [workspace_name])
        name = target_workspace_name or f"repair-{workspace_name}"[:WORKSPACE_NAME_LENGTH]
        draft = Draft(client, name, workspace_name)
        draft.take_up(may_hold=[RepairNodeAggregate])
        repairs = _Repairs(draft, allow_removal, is_for_all_types=not node_type_name)

        def look() -> Iterator[Finding]:
            found = survey.whole(newest_reads(client), name if draft.exists else workspace_name)
            return (replace(each, workspace_name=workspace_name) for each in found)

        for _ in range(_MOST_ROUNDS):
            count, left = repairs.done.count, Tally(repairs.failing(look()))
            if repairs.done.count == count:
                break
        else:
            left = Tally(look())
        has_repairs = draft.has_changes
        if not has_repairs:
            draft.delete_if_own()
        elif publish and _publish(draft):
            # A repair stands back where an editor has been quicker.
            left = Tally(look())
        return RepairReport(
            repaired=repairs.done.groups,
            left=left.groups,
            draft_name=name if has_repairs and not publish else None,
            published=has_repairs and publish,
        )


def _publish(draft: Draft) -> bool:
    """Returns whether the base had changed in the meantime."""
    if not draft.is_outdated:
        with suppress(BaseWorkspaceHasBeenModifiedInTheMeantime):
            draft.publish(rebase=False)
            return False
    draft.publish(rebase=True)
    return True


class _Repairs:
    def __init__(self, draft: Draft, allow_removal: bool, is_for_all_types: bool) -> None:
        self.done = Tally()
        self._draft = draft
        self._allow_removal = allow_removal
        self._is_for_all_types = is_for_all_types

    def failing(self, findings: Iterator[Finding]) -> Iterator[Finding]:
        """Sends a repair for each that has one, and yields those that this has not mended."""
        tried: set[object] = set()
        while chunk := list(islice(findings, limits.PAGE_ITEMS)):
            chosen = []
            for finding in chunk:
                if self._is_due(finding, tried):
                    chosen.append(finding)
                else:
                    yield finding
            outcomes = self._draft.send([self._command(each) for each in chosen])
            for finding, outcome in zip(chosen, outcomes, strict=True):
                if isinstance(
                    outcome, PermissionDenied | ServiceUnavailable | WorkspaceDoesNotExist
                ):
                    raise outcome
                if not isinstance(outcome, Sent):
                    message = f"{finding.message} Its repair was refused: {outcome}"
                    yield replace(finding, message=message, remedy=Remedy.MANUAL)
                elif outcome.event_count:
                    self.done.add(finding)
                else:
                    yield finding

    def _is_due(self, finding: Finding, tried: set[object]) -> bool:
        if not finding.remedy.is_within(self._allow_removal):
            return False
        if finding.type not in _OF_WHOLE_POINTS:
            return True
        is_first = (key := (finding.type, finding.dimension_space_point)) not in tried
        tried.add(key)
        return is_first and self._is_for_all_types

    def _command(self, finding: Finding) -> RepairNodeAggregate:
        return RepairNodeAggregate(
            node_aggregate_id=finding.node_aggregate_id,
            finding_type=finding.type,
            dimension_space_point=finding.dimension_space_point,
            name=finding.name,
            allow_removal=finding.remedy is Remedy.REMOVAL,
        )
