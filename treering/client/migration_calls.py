"""The calls of MigrationService, for one workspace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from treering import limits
from treering._wire.amendments import amendment_from_message, amendment_to_message
from treering._wire.convert import from_message, to_message
from treering.client.peer import Peer
from treering.client.sending import refuse_in_catch_up_hooks
from treering.model.migrations import Amendment, MigrationRecord, MigrationRun, PointMove
from treering.model.record import Record
from treering.v1 import migration_service_pb2 as pb
from treering.v1.migration_service_pb2_grpc import MigrationServiceStub

_AMENDMENTS_AT_ONCE = 200


class Listing(Record, frozen=True, kw_only=True):
    records: tuple[MigrationRecord, ...]
    staged: dict[str, str]
    lagging_drafts: tuple[str, ...]
    run_ids: dict[str, str]

    def record_of(self, version: str) -> MigrationRecord | None:
        return next((each for each in self.records if each.version == version), None)


@dataclass
class LateChanges:
    """Both by workspace."""

    position: int = 0
    ids: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    earlier: dict[str, list[PointMove | Amendment]] = field(
        default_factory=lambda: defaultdict(list)
    )


class MigrationCalls:
    def __init__(self, peer: Peer, repository: str, author: str, workspace_name: str) -> None:
        self.workspace_name = workspace_name
        self._peer = peer
        self._repository = repository
        self._author = author
        self._stub = MigrationServiceStub(self._peer.channel)

    def _request(self, message: Any, **fields: Any) -> Any:
        return to_message({"repository": self._repository, **fields}, message)

    def listing(self) -> Listing:
        request = self._request(pb.ListMigrationsRequest(), workspaceName=self.workspace_name)
        return from_message(self._peer.call(self._stub.ListMigrations, request), Listing)

    def begin(self, run: MigrationRun, target_name: str, dry_run: bool) -> tuple[str, MigrationRun]:
        refuse_in_catch_up_hooks()
        request = self._request(
            pb.BeginMigrationRequest(),
            workspaceName=self.workspace_name,
            targetWorkspaceName=target_name,
            runId=run.id,
            version=run.version,
            digest=run.digest,
            concerns=run.concerns,
            forReview=run.for_review,
            dryRun=dry_run,
            author=self._author,
        )
        response = self._peer.call(self._stub.BeginMigration, request)
        return response.target_workspace_name, from_message(response.run, MigrationRun)

    def is_staged(self, run: MigrationRun, target_name: str) -> bool:
        """Whether the target is still this run's, and not another's of the same name."""
        return self.listing().run_ids.get(target_name) == run.id

    def late_changes(self, run: MigrationRun) -> LateChanges:
        request = self._request(
            pb.ListLateChangesRequest(), workspaceName=self.workspace_name, run=run
        )
        late = LateChanges()
        for each in self._peer.resuming(
            self._stub.ListLateChanges, lambda: request, for_ever=False
        ):
            if not (name := each.workspace_name):
                # It begins, and after an outage begins again.
                late = LateChanges(each.position)
            elif each.HasField("earlier_move"):
                late.earlier[name].append(from_message(each.earlier_move, PointMove))
            elif each.HasField("earlier_amendment"):
                late.earlier[name].append(amendment_from_message(each.earlier_amendment))
            else:
                late.ids[name] += each.node_aggregate_ids
        return late

    def amend(
        self,
        run: MigrationRun,
        target_name: str,
        position: int,
        amendments: Iterable[Amendment],
        insists: bool,
    ) -> MigrationRun:
        """With all that there are up to the position."""
        request = self._request(
            pb.AmendMigrationRequest(),
            targetWorkspaceName=target_name,
            runId=run.id,
            position=position,
            includesSource=not run.for_review,
            author=self._author,
        )
        size = 0
        for message in map(amendment_to_message, amendments):
            size += message.ByteSize()
            if request.amendments and (
                size > limits.MIB or len(request.amendments) == _AMENDMENTS_AT_ONCE
            ):
                self._peer.call(self._stub.AmendMigration, request)
                request.ClearField("amendments")
                size = message.ByteSize()
            request.amendments.append(message)
        request.is_complete, request.insists = True, insists
        response = self._peer.call(self._stub.AmendMigration, request)
        return from_message(response.run, MigrationRun)
