"""Puts the projection worker together."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor

from projection_worker.assets.servicer import ASSET_SERVICE, AssetServicer
from projection_worker.content_graph.model_servicer import MODEL_SERVICE, ModelServicer
from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.content_graph.servicer import QueryServicer
from projection_worker.erasure.erasures import Erasures
from projection_worker.explaining.servicer import EFFECT_SERVICE, EffectServicer
from projection_worker.flushes.servicer import FlushServicer
from projection_worker.metrics import watching
from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.purging.purgers import check_purger
from projection_worker.purging.runner import PurgeRunner
from projection_worker.queue.delivery import Delivery, assignments
from projection_worker.queue.items import Items
from projection_worker.queue.lost_events import ContentSubscribers
from projection_worker.queue.servicer import QueueServicer
from projection_worker.reading.servicer import READ_SERVICE, ReadServicer
from projection_worker.resources import Resources
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.status.servicer import SubscriptionServicer
from projection_worker.status.stalls import Stalls
from projection_worker.subscriptions.running import RunningSubscription
from projection_worker.urls.servicer import URL_SERVICE, UrlServicer
from treering._server.access.tokens import Tokens
from treering._server.config.configuration import Configuration, RepositoryConfiguration
from treering._server.config.routing import URLS
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import Heartbeat, living_processes
from treering._server.postgres.read_lanes import ReadLanes
from treering._server.postgres.restores import RestoreWatch
from treering._server.postgres.schemas import migrate
from treering._server.postgres.upgrades import FORMAT
from treering._server.postgres.wakeups import Wakeups
from treering._server.runtime.tasks import SupervisedTask, running
from treering._server.runtime.vitals import Vitals
from treering._server.safe_copy import as_allowed_on
from treering._server.telemetry.processes import introduction
from treering._wire.channels import Credentials, open_channel
from treering._wire.queries import QUERY_SERVICE
from treering.hooks import CatchUpHook, Projection
from treering.v1 import flush_service_pb2, queue_service_pb2, subscription_service_pb2
from treering.v1.event_service_pb2_grpc import EventServiceStub

_TIDY_SECONDS = 60


def load_code(configuration: Configuration) -> None:
    """Import what the worker will run, so that a mistake shows before anything is changed."""
    configuration.services.load()
    for repository in configuration.repositories.values():
        for projection in repository.projections.values():
            projection.component.load(Projection)
            for hook in projection.hooks:
                hook.load(CatchUpHook)
        assignments(repository)
        for purger in repository.purgers.values():
            check_purger(repository, purger.component)


class ProjectionWorker:
    name = "projection worker"
    address: str
    local_address: str
    http_address: str | None
    tokens: Tokens | None

    def __init__(
        self,
        configuration: Configuration,
        database_url: str,
        command_address: str,
        credentials: Credentials | None = None,
    ) -> None:
        """`credentials` are for the command service."""
        self.stopping = asyncio.Event()
        self.vitals = Vitals()
        self._configuration = configuration
        self._database_url = database_url
        self._command_address = command_address
        self._credentials = credentials or Credentials()
        self._subscriptions: dict[str, dict[str, RunningSubscription]] = {}
        self._erasures = {name: Erasures(x) for name, x in configuration.repositories.items()}
        self._senders: list[Delivery | PurgeRunner] = []
        self._started = ExitStack()
        self._tidier = SupervisedTask("tidy", _TIDY_SECONDS, self._tidy)

    def start(self) -> None:
        database = Database(self._database_url)
        self._started.callback(database.close)
        self._configuration = as_allowed_on(database, self._configuration)
        self._started.callback((reads := ReadLanes(database)).close)
        self._resources = Resources(
            configuration=self._configuration,
            database=database,
            reads=reads,
            wakeups=running(self._started, Wakeups(database, WORKER_SCHEMA)),
            events=EventServiceStub(
                self._started.enter_context(open_channel(self._command_address, self._credentials))
            ),
            command_address=self._command_address,
            credentials=self._credentials,
            stopping=self.stopping,
        )
        repositories = self._configuration.repositories.values()
        self._subscriptions = {each.id: dict(self._subscriptions_of(each)) for each in repositories}
        self._heartbeat = running(self._started, Heartbeat(database, WORKER_SCHEMA, self._report))
        self._set_up()
        self._compare_configurations()
        running(self._started, SupervisedTask("configurations", 1, self._compare_configurations))
        # Before the catch-up, so that new subscribers and purgers miss none of its events.
        for repository in repositories:
            with self.vitals.covering(repository.id):
                self._senders += (running(self._started, x) for x in self._senders_of(repository))
        for subscription in self._all_subscriptions():
            with self.vitals.covering(subscription.repository, subscription.name):
                running(self._started, subscription)
        self._stalls = running(self._started, Stalls(self._resources))
        running(self._started, RestoreWatch(database, WORKER_SCHEMA, self._set_up_again))
        running(self._started, self._tidier)
        running(self._started, SupervisedTask("erasures", 1, self._follow_up_erasures))
        self._started.enter_context(watching(self._resources, self._subscriptions, self._stalls))

    def _senders_of(self, repository: RepositoryConfiguration) -> Iterator[Delivery | PurgeRunner]:
        yield Delivery(self._resources, repository, self.local_address)
        for purger in repository.purgers.values():
            yield PurgeRunner(self._resources, repository, purger)

    def _subscriptions_of(
        self, repository: RepositoryConfiguration
    ) -> Iterator[tuple[str, RunningSubscription]]:
        subscribers = ContentSubscribers(repository.model.node_types)
        for name, projection in repository.projections.items():
            dependents = [subscribers] if name == CONTENT_GRAPH else []
            with self.vitals.covering(repository.id, name):
                subscription = RunningSubscription(
                    self._resources,
                    repository,
                    projection,
                    dependents,
                    self._erasures[repository.id],
                )
            yield name, subscription

    def _set_up(self) -> None:
        with self._resources.database.borrow() as connection:
            migrate(connection, WORKER_SCHEMA, "projection_worker")
            migrate(connection, WORKER_SCHEMA, "projection_worker.queue")
            migrate(connection, WORKER_SCHEMA, "projection_worker.purging")
            migrate(connection, WORKER_SCHEMA, "projection_worker.erasure")
            for name, repository in self._configuration.repositories.items():
                for subscription in self._subscriptions[name].values():
                    subscription.set_up(connection)
                FlushFeed(connection, name).set_up(self._fingerprint(repository))

    def _set_up_again(self) -> None:
        self._set_up()
        for each in self._senders:
            each.set_up()
        with self._resources.database.borrow() as connection:
            for name, repository in self._configuration.repositories.items():
                # For a purger that the database did not know.
                if repository.purgers:
                    FlushFeed(connection, name).publish_everything()

    def _compare_configurations(self) -> None:
        """A replica with another configuration gives other answers until it has gone."""
        with self._resources.database.borrow() as connection:
            reports = living_processes(connection, WORKER_SCHEMA).values()
            for name, repository in self._configuration.repositories.items():
                others = (each.get("fingerprints", {}).get(name) for each in reports)
                living = {self._fingerprint(repository), *filter(None, others)}
                if FlushFeed(connection, name).note_configurations(living):
                    self._resources.wakeups.wake(name)

    def _follow_up_erasures(self) -> None:
        with self._resources.database.borrow() as connection:
            for name, erasures in self._erasures.items():
                erasures.follow_up(connection, self._subscriptions[name].values())

    def stop(self) -> None:
        self._started.close()

    def wake_streams(self) -> None:
        self._resources.wakeups.wake_all()

    def is_healthy(self) -> bool:
        return self._heartbeat.is_connected

    def sharing_seconds(self, repository: str) -> float:
        """Half of the time until a purge is repeated. The rest is for the way to the cache."""
        purgers = self._resources.repository(repository).purgers.values()
        return min((x.repeat_after.total_seconds() / 2 for x in purgers), default=math.inf)

    def servicers(self) -> Mapping[ServiceDescriptor, object]:
        subscriptions = subscription_service_pb2.DESCRIPTOR.services_by_name["SubscriptionService"]
        flushes = flush_service_pb2.DESCRIPTOR.services_by_name["FlushService"]
        queue = queue_service_pb2.DESCRIPTOR.services_by_name["QueueService"]
        queries = QueryServicer(self._resources)
        return {
            MODEL_SERVICE: ModelServicer(self._resources),
            ASSET_SERVICE: AssetServicer(self._resources),
            EFFECT_SERVICE: EffectServicer(self._resources),
            QUERY_SERVICE: queries,
            READ_SERVICE: ReadServicer(self._resources, queries),
            subscriptions: SubscriptionServicer(self._resources, self._subscriptions, self._stalls),
            flushes: FlushServicer(self._resources),
            URL_SERVICE: UrlServicer(self._resources),
            queue: QueueServicer(self._resources),
        }

    def _all_subscriptions(self) -> Iterator[RunningSubscription]:
        return (each for by_name in self._subscriptions.values() for each in by_name.values())

    def _report(self) -> dict[str, Any]:
        reports = {each.key: each.report() for each in self._all_subscriptions()}
        repositories = self._configuration.repositories.values()
        return introduction(self._configuration, self.address, self.vitals) | {
            "subscriptions": reports,
            "fingerprints": {each.id: self._fingerprint(each) for each in repositories},
        }

    def _fingerprint(self, repository: RepositoryConfiguration) -> str:
        """Of all that cached answers and their tags rest on, and of what shared caches may hold."""
        public = self.tokens.public_workspaces(repository.id) if self.tokens else ()
        return ":".join([str(FORMAT), repository.fingerprint, *sorted(public)])

    def _tidy(self) -> None:
        with self._resources.database.borrow() as connection:
            for subscription in self._all_subscriptions():
                subscription.copies(connection).drop_old_hook_errors()
                subscription.copies(connection).drop_retired()
            for repository in self._configuration.repositories.values():
                self._tidier.step_through(FlushFeed(connection, repository.id).drop_old())
                self._tidier.step_through(Items(connection, repository.id).drop_old())
                for name in (x for x in (CONTENT_GRAPH, URLS) if x in repository.projections):
                    positions = ReadablePositions(connection, repository.id, name)
                    self._tidier.step_through(positions.compact(repository.history_window))
