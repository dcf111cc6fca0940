"""Puts the command service together."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor

from command_service.command_servicer import PROCESS_SCHEMA, CommandServicer
from command_service.erasure.runner import Eraser
from command_service.erasure.servicer import ERASURE_SERVICE, ErasureServicer
from command_service.event_servicer import EventServicer
from command_service.explaining import STORY_SERVICE, StoryServicer
from command_service.flows.loading import load_flows
from command_service.flows.running.runner import JobRunner
from command_service.flows.servicer import FlowServicer
from command_service.going_back_servicer import GOING_BACK_SERVICE, GoingBackServicer
from command_service.migration_servicer import MIGRATION_SERVICE, MigrationServicer
from command_service.monitoring import watching
from command_service.pages.servicer import PAGE_SERVICE, PageServicer
from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository
from command_service.scheduling.scheduler import Scheduler
from command_service.scheduling.servicer import SCHEDULE_SERVICE, ScheduleServicer
from command_service.trash.servicer import TRASH_SERVICE, TrashServicer
from treering._server.access.tokens import Tokens
from treering._server.config.configuration import Configuration, RepositoryConfiguration
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import Heartbeat
from treering._server.postgres.restores import RestoreWatch
from treering._server.postgres.wakeups import Wakeups
from treering._server.runtime.tasks import SupervisedTask, running
from treering._server.runtime.vitals import Vitals
from treering._server.safe_copy import as_allowed_on
from treering._server.telemetry.processes import introduction
from treering.hooks import CommandHook
from treering.v1 import command_service_pb2, event_service_pb2, flow_service_pb2

_TIDY_SECONDS = 60


def load_code(configuration: Configuration) -> None:
    """Import what the service will run, so that a mistake shows before anything is changed."""
    configuration.services.load()
    for repository in configuration.repositories.values():
        for hook in repository.command_hooks:
            hook.load(CommandHook)
        load_flows(repository)


class CommandService:
    name = "command service"
    address: str
    local_address: str
    http_address: str | None
    tokens: Tokens | None

    def __init__(self, configuration: Configuration, database_url: str) -> None:
        self.stopping = asyncio.Event()
        self.vitals = Vitals()
        self.repositories: dict[str, Repository] = {}
        self._job_runners: dict[str, JobRunner] = {}
        self._schedulers: dict[str, Scheduler] = {}
        self._erasers: dict[str, Eraser] = {}
        self._configuration = configuration
        self._database_url = database_url
        self._started = ExitStack()
        self._tidier = SupervisedTask("tidy", _TIDY_SECONDS, self._tidy)

    def start(self) -> None:
        self._database = Database(self._database_url)
        self._started.callback(self._database.close)
        self._configuration = as_allowed_on(self._database, self._configuration)
        self._wakeups = running(self._started, Wakeups(self._database, PROCESS_SCHEMA))
        self._heartbeat = running(
            self._started, Heartbeat(self._database, PROCESS_SCHEMA, self._report)
        )
        self._remote_hooks = self._started.enter_context(RemoteHooks(self._configuration))
        for name, configuration in self._configuration.repositories.items():
            with self.vitals.covering(name):
                self._start_repository(configuration)
        running(self._started, RestoreWatch(self._database, PROCESS_SCHEMA, self._set_up_again))
        running(self._started, self._tidier)
        self._started.enter_context(watching(self.repositories, self._database))

    def _start_repository(self, configuration: RepositoryConfiguration) -> None:
        repository = Repository(configuration, self._database, self._wakeups)
        self.repositories[repository.id] = repository
        running(self._started, repository.writer)
        flows = load_flows(configuration)
        runner = JobRunner(repository, configuration, flows, self._database)
        self._job_runners[repository.id] = running(self._started, runner)
        scheduler = Scheduler(
            repository, configuration.model, self._database, self._remote_hooks, self.tokens
        )
        self._schedulers[repository.id] = running(self._started, scheduler)
        eraser = Eraser(repository, configuration.model, flows, self._database)
        self._erasers[repository.id] = running(self._started, eraser)

    def _set_up_again(self) -> None:
        with self._database.borrow() as connection:
            for name, jobs in self._job_runners.items():
                self.repositories[name].set_up(connection)
                jobs.set_up(connection)
                self._schedulers[name].set_up(connection)
                self._erasers[name].set_up(connection)

    def stop(self) -> None:
        self._started.close()

    def wake_streams(self) -> None:
        self._wakeups.wake_all()

    def is_healthy(self) -> bool:
        return self._heartbeat.is_connected

    def sharing_seconds(self, repository: str) -> float:
        """None of its answers has cache tags."""
        return 0

    def servicers(self) -> Mapping[ServiceDescriptor, object]:
        remote_hooks = self._remote_hooks
        commands = CommandServicer(self.repositories, self._database, remote_hooks, self.stopping)
        events = EventServicer(self.repositories, self._database, self._wakeups, self.stopping)
        flows = FlowServicer(self._job_runners, self._database, self._wakeups, self.stopping)
        self._started.callback(flows.close)
        return {
            command_service_pb2.DESCRIPTOR.services_by_name["CommandService"]: commands,
            event_service_pb2.DESCRIPTOR.services_by_name["EventService"]: events,
            flow_service_pb2.DESCRIPTOR.services_by_name["FlowService"]: flows,
            MIGRATION_SERVICE: MigrationServicer(
                self._configuration, self.repositories, self._database, remote_hooks
            ),
            GOING_BACK_SERVICE: GoingBackServicer(self.repositories, self._database, remote_hooks),
            ERASURE_SERVICE: ErasureServicer(self._erasers, self._database, self.stopping),
            STORY_SERVICE: StoryServicer(self.repositories, self._database),
            SCHEDULE_SERVICE: ScheduleServicer(self._schedulers, self._database),
            PAGE_SERVICE: PageServicer(self._configuration, self._database),
            TRASH_SERVICE: TrashServicer(
                self._configuration, self.repositories, self._database, remote_hooks
            ),
        }

    def _report(self) -> dict[str, Any]:
        return introduction(self._configuration, self.address, self.vitals)

    def _tidy(self) -> None:
        with self._database.borrow() as connection:
            for repository in self.repositories.values():
                self._erasers[repository.id].forget_old(connection)
                self._tidier.step_through(repository.tidy(connection))
                self._tidier.step_through(self._schedulers[repository.id].tidy(connection))
