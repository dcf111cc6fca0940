"""Both services on a database of their own, with real sockets."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import psycopg
from psycopg.conninfo import make_conninfo

from treering._server.access.tokens import Tokens, new_secret
from treering._server.config.configuration import Configuration, build_configuration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.namesakes import make_room_for_namesakes
from treering._server.postgres.connections import Connection
from treering._server.rpc.listening import HttpListening, Listening
from treering._server.rpc.server import Service
from treering._wire.yaml_files import read_yaml
from treering.client import Client, Credentials, Sent
from treering.model.commands import Command
from treering.model.identifiers import DEFAULT_AUTHOR, DEFAULT_REPOSITORY, camel_case
from treering.model.queue import SubscriberKind
from treering.model.subscriptions import SubscriptionStatus
from treering.model.values import deep_merge
from treering.testing.scratch import scratch_folder
from treering.testing.threads import RunningService
from treering.testing.waiting import eventually

if TYPE_CHECKING:
    from treering.aio import AsyncClient

make_room_for_namesakes()

from command_service.service import CommandService  # noqa: E402
from projection_worker.schemas import durable_schema  # noqa: E402
from projection_worker.service import ProjectionWorker  # noqa: E402
from projection_worker.subscriptions.copies import ProjectionCopies  # noqa: E402

_ANY_PORT = "127.0.0.1:0"


class Sandbox:
    def __init__(self, database_url: str, folder: Path) -> None:
        self.database_url = database_url
        self.folder = folder
        self.configuration: Configuration
        self.tokens_file = folder / "tokens.yaml"
        # Those of the worker and of `client`, which may do everything.
        self.credentials = Credentials()
        self._http: Mapping[str, Sequence[str]] | None = None
        self._secrets: dict[str, str] = {}
        self._running: list[RunningService] = []
        self._clients: list[Client] = []

    def configure(
        self,
        config: str | Path | None = None,
        *,
        node_types: Mapping[str, Any] | Sequence[str | Path] | None = None,
        catch_up_hooks: Mapping[str, Any] | None = None,
        services: Mapping[str, Any] | None = None,
        tokens: Mapping[str, Mapping[str, Any]] | None = None,
        anonymous: Mapping[str, Any] | None = None,
        http: bool | Mapping[str, Sequence[str]] | None = None,
        **settings: Any,
    ) -> None:
        """For the services that are started from now on.

        `config` is a treering.yaml to start from. The rest is merged over its repository `default`,
        with the keys in snake_case: `dimensions`, `command_hooks`, `projections` and so on. A hook
        may be given as its class, `node_types` as declarations, and `services` as objects.
        `tokens` has the entries of a tokens file, without secrets; see `connect_as`.
        `anonymous` is that file's key of the same name. `http` gives each service a `url`; it is
        true, or has the `hosts` and `origins` to allow.
        """
        if tokens is not None or anonymous is not None:
            self.set_tokens(tokens or {}, anonymous)
        if http is not None:
            self._http = {} if http is True else None if http is False else http
        path = Path(config or self.folder / "treering.yaml")
        repository = {camel_case(key): value for key, value in settings.items()}
        if isinstance(node_types, Mapping):
            (self.folder / "NodeTypes.yaml").write_bytes(msgspec.json.encode(node_types))
            node_types = [self.folder / "NodeTypes.yaml"]
        if node_types is not None:
            repository["nodeTypes"] = [str(Path(each).resolve()) for each in node_types]
        if catch_up_hooks:
            hooks = {"projections": {CONTENT_GRAPH: {"catchUpHooks": dict(catch_up_hooks)}}}
            repository = deep_merge(repository, hooks)
        document = read_yaml(path) if config else {}
        own = deep_merge(document.get("repositories", {}).get(DEFAULT_REPOSITORY) or {}, repository)
        document["repositories"] = document.get("repositories", {}) | {DEFAULT_REPOSITORY: own}
        given = {name: {"factory": lambda x=x: x} for name, x in (services or {}).items()}
        document["services"] = (document.get("services") or {}) | given
        self.configuration = build_configuration(document, path)
        make_room_for_namesakes()

    def set_tokens(
        self, tokens: Mapping[str, Mapping[str, Any]], anonymous: Mapping[str, Any] | None = None
    ) -> None:
        """Services that were started with tokens take these up within a second."""
        own = {DEFAULT_AUTHOR: {"namesAuthors": True, "grants": [{"rights": ["admin"]}]}}
        entries = {
            name: {"secret": self._secrets.setdefault(name, new_secret()), **entry}
            for name, entry in {**tokens, **own}.items()
        }
        document = {"tokens": entries, "anonymous": anonymous}
        (draft := self.folder / "tokens.new").write_bytes(msgspec.json.encode(document))
        draft.replace(self.tokens_file)
        self.credentials = self.credentials_of(DEFAULT_AUTHOR)

    def credentials_of(self, token_name: str) -> Credentials:
        return Credentials(self._secrets[token_name])

    def start(self) -> None:
        self.command_service = self.start_command_service()
        self.worker = self.start_worker()
        self.client = self.connect()
        for repository in self.configuration.repositories:
            self._wait_until_booted(self.connect(repository=repository))

    @staticmethod
    def _wait_until_booted(client: Client) -> None:
        eventually(
            lambda: all(x.status is not SubscriptionStatus.BOOTING for x in client.subscriptions())
        )

    def start_command_service(self, address: str = _ANY_PORT) -> RunningService:
        """A further replica or, at its address, one that was stopped."""
        return self._run(CommandService(self.configuration, self.database_url), address)

    def start_worker(self, address: str = _ANY_PORT) -> RunningService:
        commands, credentials = self.command_service.address, self.credentials
        worker = ProjectionWorker(self.configuration, self.database_url, commands, credentials)
        return self._run(worker, address)

    def _run(self, service: Service, address: str) -> RunningService:
        repositories = list(self.configuration.repositories)
        tokens = Tokens(self.tokens_file, repositories) if self.tokens_file.exists() else None
        # A service that is started again keeps both of its ports.
        former = (x.service.http_address for x in self._running if x.address == address)
        http = None
        if self._http is not None:
            http = HttpListening.of(next(filter(None, former), _ANY_PORT), **self._http)
        self._running.append(RunningService(service, Listening(address, tokens, http=http)))
        return self._running[-1]

    def restart_command_service(self) -> None:
        self.command_service.stop()
        self.command_service = self.start_command_service(self.command_service.address)

    def restart_worker(self) -> None:
        self.worker.stop()
        self.worker = self.start_worker(self.worker.address)

    def connect(self, **options: Any) -> Client:
        """A further client, with the options of `Client`."""
        self._clients.append(Client(**(self._client_options() | options)))
        return self._clients[-1]

    def connect_async(self, **options: Any) -> AsyncClient:
        """Likewise an `AsyncClient`. It serves any loop, and closes with the sandbox."""
        from treering.aio import AsyncClient
        from treering.aio.mirror import blocking

        client = AsyncClient(**(self._client_options() | options))
        self._clients.append(blocking(client))
        return client

    def _client_options(self) -> dict[str, Any]:
        return {
            "command_address": self.command_service.address,
            "worker_address": self.worker.address,
            "credentials": self.credentials,
        }

    def connect_as(self, token_name: str, **options: Any) -> Client:
        return self.connect(credentials=self.credentials_of(token_name), **options)

    def send(self, *commands: Command, **options: Any) -> Sent:
        """Returns when all hooks have run, and raises `CatchUpHadErrors` if one failed."""
        return self.client.send(*commands, wait=True, **options)

    def wait_for_subscribers(self, seconds: float = 30) -> None:
        """Until callbacks and webhooks have handled all there is, and all that they caused.

        Raises `AssertionError` at the first failed attempt, without waiting for its retry.
        """
        eventually(self._have_subscribers_finished, seconds)

    def _have_subscribers_finished(self) -> bool:
        queue, head = self.client.queue, self.client.head()
        self.client.wait_for(head)
        called = [x for x in queue.summary().subscribers if x.kind is not SubscriberKind.PULL]
        unfinished = [x for x in called if x.queued or x.busy or x.error or x.awaits_existing]
        for subscriber in unfinished:
            for item in queue.items(subscriber.name):
                if item.reason:
                    trace = queue.item(item.message.id).trace
                    raise AssertionError(f"{subscriber.name} failed: {item.reason}\n{trace}")
        # A callback that has just finished may have sent commands, whose items are yet to come.
        return not unfinished and self.client.head() == head

    def sql(
        self, statement: str, parameters: Any = None, subscription: str = CONTENT_GRAPH
    ) -> list[Any]:
        """Plain table names mean those of the subscription and its hooks."""
        names = (DEFAULT_REPOSITORY, subscription)
        path = f"{durable_schema(*names)}, public"
        with Connection.connect(self.database_url, autocommit=True) as connection:
            # No worker may have started yet.
            with suppress(psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
                if serving := ProjectionCopies(connection, *names).find(is_serving=True):
                    path = f"{serving.schema}, {path}"
            connection.execute("SELECT set_config('search_path', %s, false)", [path])
            cursor = connection.execute(statement.encode(), parameters)
            return cursor.fetchall() if cursor.description else []

    def close(self) -> None:
        for client in self._clients:
            client.close()
        for service in self._running:
            service.ask_to_stop()
        for service in self._running:
            service.stop()


class Sandboxes:
    """Makes sandboxes on one server, and removes them all at the end."""

    def __init__(self, server_url: str) -> None:
        self._server_url = server_url
        self._made = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._made.close()

    def __call__(self, config: str | Path | None = None, **settings: Any) -> Sandbox:
        """Start both services. The arguments are those of `Sandbox.configure`."""
        sandbox = Sandbox(self.empty_database(), self._made.enter_context(scratch_folder()))
        self._made.callback(sandbox.close)
        sandbox.configure(config, **settings)
        sandbox.start()
        return sandbox

    def empty_database(self) -> str:
        name = f"treering_test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        self._made.callback(self._execute, f"DROP DATABASE {name} WITH (FORCE)")
        return make_conninfo(self._server_url, dbname=name)

    def _execute(self, statement: str) -> None:
        with psycopg.connect(self._server_url, autocommit=True) as connection:
            connection.execute(statement.encode())
