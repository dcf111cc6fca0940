"""One configured projection in one process: sets it up, and runs its copies."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import grpc
import structlog
from psycopg.pq import TransactionStatus

from projection_worker.resources import Resources
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.subscriptions import versions
from projection_worker.subscriptions.copies import ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.dependents import Dependent, Eraser
from projection_worker.subscriptions.instances import Instances
from projection_worker.subscriptions.notices import Notices
from projection_worker.subscriptions.rebuild import Rebuilder
from projection_worker.subscriptions.runner import Runner
from projection_worker.subscriptions.suspensions import was_suspended
from projection_worker.subscriptions.watched_runner import WatchedRunner
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.projections import ProjectionConfiguration
from treering._server.postgres.connections import Connection
from treering._server.postgres.heartbeat import living_processes
from treering._server.runtime.loading import SET_UP
from treering.model.subscriptions import Failure, Suspension
from treering.v1.event_service_pb2 import GetHeadRequest

_HEAD_SECONDS = 2
_log = structlog.get_logger()


class RunningSubscription:
    def __init__(
        self,
        resources: Resources,
        repository: RepositoryConfiguration,
        configuration: ProjectionConfiguration,
        dependents: Sequence[Dependent],
        eraser: Eraser,
    ) -> None:
        self._events = resources.events
        self.repository = repository.id
        self.name = configuration.component.name
        self.key = f"{self.repository}/{self.name}"
        self._instances = partial(Instances, repository, configuration)
        instances = self._instances({})
        self._first_hooks = {hook.component.name: hook.instance for hook in instances.hooks}
        self.versions = instances.versions
        self._handles_erasure = instances.projection.handles_erasure
        self._hooks = set(self._first_hooks)
        for hook in instances.hooks:
            for doubt in hook.instance.watch.doubts(repository.model.node_types):
                _log.warning("doubtful watch", hook=hook.component.name, problem=doubt)
        common = (
            resources,
            repository,
            configuration,
            dependents,
            eraser,
            self._build,
            self._rebuild_up_to_the_fork,
        )
        where = f"{self.repository} {self.name}"
        self._runner = WatchedRunner(f"Runner {where}", partial(Runner, *common, self._may_serve))
        self._rebuilder = WatchedRunner(
            f"Rebuilder {where}", partial(Rebuilder, *common, self._may_rebuild)
        )

    @property
    def head(self) -> int:
        return self._runner.head

    def report(self) -> dict[str, Any]:
        return {"versions": self.versions}

    def copies(self, connection: Connection) -> ProjectionCopies:
        return ProjectionCopies(connection, self.repository, self.name)

    def _build(self, connection: Connection) -> Instances:
        unbuildable = (x.hook for x in self.suspensions(connection) if x.cause.method == SET_UP)
        return self._instances({name: self._first_hooks[name] for name in unbuildable})

    def set_up(self, connection: Connection) -> None:
        self._set_up_copies(connection)
        self._tell_old_from_new(self.copies(connection))

    def _tell_old_from_new(self, copies: ProjectionCopies) -> None:
        """Before the worker is ready, so that whatever is written from then on counts as new.

        If the command service is away, the first batch decides.
        """
        if (serving := copies.find(is_serving=True)) and serving.boot_until is None:
            with suppress(grpc.RpcError):
                request = GetHeadRequest(repository=self.repository)
                head = self._events.GetHead(request, timeout=_HEAD_SECONDS).position
                copies.begin_boot(serving, head)

    def _set_up_copies(self, connection: Connection) -> None:
        copies, instances = self.copies(connection), self._build(connection)
        with connection.transaction():
            instances.create_durable_tables(copies, self.repository)
            if (serving := copies.find(is_serving=True)) is None:
                first = copies.add(True, self.versions)
                instances.set_up(copies, first, is_new=True)
                copies.schemas.show(first.id)
                return
            for copy in filter(None, (serving, copies.find(is_serving=False))):
                if versions.can_serve(self.versions, copy.versions):
                    instances.set_up(copies, copy, is_new=False)
            copies.complete_views()
        # Tables that cannot be created must stop the start; later they would stall the runner.
        self._rebuild_if_due(copies)
        # A restart often brings the fix.
        copies.reactivate()

    def start(self) -> None:
        self._runner.start()
        self._rebuilder.start()

    def stop(self) -> None:
        self._rebuilder.stop()
        self._runner.stop()

    def request_rebuild(self, connection: Connection) -> ProjectionCopy:
        """One that is under way with this code goes on."""
        copies, instances = self.copies(connection), self._build(connection)
        with connection.transaction():
            instances.create_durable_tables(copies, self.repository)
            copy = copies.find(is_serving=False)
            is_sound = copy and copy.versions == self.versions and not (copy.error or copy.missed)
            if not (copy and is_sound) or _is_astray(copies):
                if stale := copies.find(is_serving=False, lock=True):
                    copies.remove(stale)
                    Notices(connection, stale).drop_held()
                # What is still wrong will fail again.
                copies.forget_errors_of(instances.replayed_hooks)
                # Without them, the switch would exchange their tables for empty ones.
                copies.suspensions.end(self.versions)
                copy = copies.add(False, self.versions)
                instances.set_up(copies, copy, is_new=True)
        self._rebuilder.wake()
        return copy

    def suspensions(self, connection: Connection) -> list[Suspension]:
        return [x for x in self.copies(connection).suspensions.all() if x.hook in self._hooks]

    def reactivate(self, connection: Connection) -> None:
        """A suspended hook with tables gets what it has missed from a rebuild. Any other goes on
        with the next event, since old changes must not reach it after newer ones."""
        copies = self.copies(connection)
        copies.reactivate()
        if not (suspended := {each.hook for each in copies.suspensions.all()}):
            return
        with connection.transaction():
            # There is no row to be found at the moment when a rebuilt copy takes over.
            while not (serving := copies.find(is_serving=True, lock=True)):
                pass
            gaps = [
                was_suspended(each, serving.position)
                for each in self.suspensions(connection)
                if each.after_position < serving.position and each.hook not in self.versions
            ]
            copies.store_hook_errors(serving, gaps)
            copies.suspensions.end(suspended)
        if suspended & self.versions.keys() and serving.next_versions == self.versions:
            # The one under way may have gone on without the hook.
            self.request_rebuild(connection)
        self._rebuild_if_due(copies)

    def replace_copies_with_erased_values(self, connection: Connection) -> None:
        """Those of a projection that ignores erasures, and a rebuild that is stuck before one."""
        copies = self.copies(connection)
        if (serving := copies.find(is_serving=True)) and serving.erased_at:
            if rebuild := copies.find(is_serving=False):
                is_due = bool(rebuild.error) and 0 < (rebuild.boot_until or 0) < serving.erased_at
            else:
                is_due = not self._handles_erasure
            if is_due and (rebuild or serving).versions == self.versions:
                self.request_rebuild(connection)
        copies.drop_retired()

    def _rebuild_up_to_the_fork(self, connection: Connection) -> None:
        if _is_astray(self.copies(connection)):
            self.request_rebuild(connection)

    def _rebuild_if_due(self, copies: ProjectionCopies) -> None:
        if not _is_idle(copies.connection) or not (serving := copies.find(is_serving=True)):
            return
        if behind := self._hooks & serving.missed.keys():
            behind -= {each.hook for each in copies.suspensions.all()}
        is_due = versions.is_newer(self.versions, serving.versions) or (
            versions.can_serve(self.versions, serving.versions) and behind
        )
        if is_due and self._may_replace(copies.connection, serving.next_versions):
            self.request_rebuild(copies.connection)

    def _may_replace(self, connection: Connection, rebuild: dict[str, int] | None) -> bool:
        """A newer rebuild only if its code has gone, as after a rollback."""
        if rebuild is None or versions.is_newer(self.versions, rebuild):
            return True
        return rebuild != self.versions and rebuild not in self._versions_of_replicas(connection)

    def _may_serve(self, copies: ProjectionCopies, copy: ProjectionCopy) -> bool:
        if self._gives_way(copies.connection, copy):
            return False
        if copy.versions == self.versions and not copy.missed:
            return True
        self._rebuild_if_due(copies)
        if not versions.can_serve(self.versions, copy.versions):
            is_ahead = versions.is_older(self.versions, copy.versions)
            if (
                is_ahead
                and _is_idle(copies.connection)
                and not self._is_served(copies.connection, copy)
            ):
                self._park_for_newer_code(copies, copy)
            return False
        # A hook that this code lacks was either removed, or added by a replica that is newer.
        lacking = copy.versions.keys() - self.versions.keys()
        replicas = self._versions_of_replicas(copies.connection) if lacking else ()
        return not any(lacking & theirs.keys() for theirs in replicas)

    def _gives_way(self, connection: Connection, copy: ProjectionCopy) -> bool:
        """To code in which a hook has gained tables. By turns, each batch would add a span."""
        gained = (self._hooks & copy.missed.keys()) - self.versions.keys()
        return bool(gained) and any(
            gained & theirs.keys() and versions.can_serve(theirs, copy.versions)
            for theirs in self._versions_of_replicas(connection)
        )

    def _park_for_newer_code(self, copies: ProjectionCopies, copy: ProjectionCopy) -> None:
        message = (
            f"Newer code built this copy (versions {copy.versions}). Run that code again, or go "
            "back to this version with `treering replay`."
        )
        if not copy.error:
            _log.error("cannot catch up", subscription=self.name, error=message)
        now = datetime.now(UTC)
        copies.park(
            copy, Failure(subscription=self.name, method="starting", message=message, at=now)
        )

    def awaits_rebuild(self, connection: Connection, copy: ProjectionCopy) -> bool:
        """Whether the copy stands still until this code's version of it is ready."""
        is_behind = versions.is_newer(self.versions, copy.versions)
        return is_behind and not self._is_served(connection, copy)

    def _is_served(self, connection: Connection, copy: ProjectionCopy) -> bool:
        """Whether this or another process can move the copy on."""
        return versions.can_serve(self.versions, copy.versions) or any(
            versions.can_serve(theirs, copy.versions)
            for theirs in self._versions_of_replicas(connection)
        )

    def _versions_of_replicas(self, connection: Connection) -> list[dict[str, int]]:
        reports = (x["subscriptions"] for x in living_processes(connection, WORKER_SCHEMA).values())
        return [each[self.key]["versions"] for each in reports if self.key in each]

    def _may_rebuild(self, copies: ProjectionCopies, copy: ProjectionCopy) -> bool:
        if copy.versions != self.versions:
            self._rebuild_if_due(copies)
        return copy.versions == self.versions


def _is_astray(copies: ProjectionCopies) -> bool:
    """Whether the log has lost events, and no rebuild is on its way to the last one kept."""
    serving, rebuild = copies.find(is_serving=True), copies.find(is_serving=False)
    if serving is None or serving.fork_position is None:
        return False
    return not rebuild or rebuild.has_lost_its_log or rebuild.position > serving.fork_position


def _is_idle(connection: Connection) -> bool:
    """A rebuild's lock comes before the serving copy's, so none is requested within a batch."""
    return connection.info.transaction_status == TransactionStatus.IDLE
