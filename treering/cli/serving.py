"""`treering dev`, and each service alone. Imports are late, because clients need none of them."""

from __future__ import annotations

import asyncio
import gc
import hashlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treering.cli.output import say, warn
from treering.errors import ConfigurationError
from treering.rpc.channels import COMMAND_ADDRESS, DEFAULT_PORT, WORKER_ADDRESS, Credentials
from treering.rpc.tls import ServerTls
from treering.secrecy import keep_secret

if TYPE_CHECKING:
    from treering.config.configuration import Configuration
    from treering.rpc.listening import Listening
    from treering.rpc.server import Service


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


Config = Annotated[
    Path | None, typer.Option(envvar="TREERING_CONFIG", help="Default: ./treering.yaml.")
]
Data = Annotated[
    Path | None,
    typer.Option(envvar="TREERING_DATA", help="For the private PostgreSQL. Default: ./.treering."),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(envvar="TREERING_DATABASE_URL", help="Use this PostgreSQL, not a private one."),
]
Listen = Annotated[str, typer.Option(metavar="HOST:PORT", envvar="TREERING_LISTEN")]
MetricsListen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", envvar="TREERING_METRICS_LISTEN", help="Serve Prometheus metrics."
    ),
]
Level = Annotated[LogLevel, typer.Option(envvar="TREERING_LOG_LEVEL")]
TokensFile = Annotated[
    Path | None,
    typer.Option("--tokens", envvar="TREERING_TOKENS_FILE", help="Let in only these tokens."),
]
AllowAnonymous = Annotated[
    bool,
    typer.Option(
        "--allow-anonymous",
        envvar="TREERING_ALLOW_ANONYMOUS",
        help="Listen beyond loopback without tokens, so that anyone may do everything.",
    ),
]
TlsCert = Annotated[
    Path | None, typer.Option(envvar="TREERING_TLS_CERT_FILE", help="Serve TLS with this chain.")
]
TlsKey = Annotated[Path | None, typer.Option(envvar="TREERING_TLS_KEY_FILE", help="Its key.")]
TlsClientCa = Annotated[
    Path | None,
    typer.Option(
        envvar="TREERING_TLS_CLIENT_CA_FILE", help="Demand a certificate from these authorities."
    ),
]
HealthListen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        envvar="TREERING_HEALTH_LISTEN",
        help="A further port, without TLS, that has only the health check.",
    ),
]
DrainSeconds = Annotated[
    float,
    typer.Option(
        min=0,
        max=600,
        envvar="TREERING_DRAIN_SECONDS",
        help="After SIGTERM, go on serving for so long while not ready.",
    ),
]
# `dev` holds the other end, so its services never outlive it.
UntilInputEnds = Annotated[bool, typer.Option("--until-input-ends", hidden=True)]


def dev(
    config: Config = None,
    data: Data = None,
    port: Annotated[
        int, typer.Option(min=1, max=65534, help="The worker takes the next one.")
    ] = DEFAULT_PORT,
    database_url: DatabaseUrl = None,
    log_level: Level = LogLevel.INFO,
) -> None:
    """Run both services and a private PostgreSQL on this machine, until interrupted."""
    from command_service import service as commands
    from projection_worker import service as worker
    from treering.cli.supervisor import Supervisor

    configuration = _configuration(config)
    commands.load_code(configuration)
    worker.load_code(configuration)
    data = None if database_url else data or _default_data_folder()
    supervisor = Supervisor(private_data=data)
    with _database(database_url, data) as url:
        options = ["--log-level", log_level, *(["--config", str(config)] if config else [])]
        supervisor.run(options, url, port, list(configuration.repositories))


def command_service(
    config: Config = None,
    listen: Listen = COMMAND_ADDRESS,
    database_url: DatabaseUrl = None,
    data: Data = None,
    tokens: TokensFile = None,
    allow_anonymous: AllowAnonymous = False,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_client_ca: TlsClientCa = None,
    health_listen: HealthListen = None,
    drain_seconds: DrainSeconds = 0,
    log_level: Level = LogLevel.INFO,
    metrics_listen: MetricsListen = None,
    until_input_ends: UntilInputEnds = False,
) -> None:
    """Run the command service alone."""
    from command_service.service import CommandService, load_code

    load_code(configuration := _configuration(config, quiet=until_input_ends))
    tls = _tls(tls_cert, tls_key, tls_client_ca)
    listening = _listening(
        configuration, listen, tokens, allow_anonymous, tls, health_listen, drain_seconds
    )
    with _database(database_url, data) as url:
        _serve(
            CommandService(configuration, url),
            listening,
            log_level,
            until_input_ends,
            metrics_listen,
        )


def projection_worker(
    config: Config = None,
    listen: Listen = WORKER_ADDRESS,
    command_address: Annotated[
        str, typer.Option(envvar="TREERING_COMMAND_ADDRESS")
    ] = COMMAND_ADDRESS,
    database_url: DatabaseUrl = None,
    data: Data = None,
    tokens: TokensFile = None,
    allow_anonymous: AllowAnonymous = False,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_client_ca: TlsClientCa = None,
    health_listen: HealthListen = None,
    drain_seconds: DrainSeconds = 0,
    log_level: Level = LogLevel.INFO,
    metrics_listen: MetricsListen = None,
    until_input_ends: UntilInputEnds = False,
) -> None:
    """Run the projection worker alone."""
    from projection_worker.service import ProjectionWorker, load_code

    load_code(configuration := _configuration(config, quiet=until_input_ends))
    tls = _tls(tls_cert, tls_key, tls_client_ca)
    listening = _listening(
        configuration, listen, tokens, allow_anonymous, tls, health_listen, drain_seconds
    )
    with _database(database_url, data) as url:
        worker = ProjectionWorker(
            configuration, url, command_address, Credentials.from_environment()
        )
        _serve(worker, listening, log_level, until_input_ends, metrics_listen)


def _tls(cert: Path | None, key: Path | None, client_ca: Path | None) -> ServerTls | None:
    return ServerTls(cert, key, client_ca) if cert or key or client_ca else None


def _listening(
    configuration: Configuration,
    address: str,
    tokens_file: Path | None,
    allow_anonymous: bool,
    tls: ServerTls | None,
    health_address: str | None,
    drain_seconds: float,
) -> Listening:
    from treering.access.tokens import Tokens
    from treering.rpc.listening import Listening

    tokens = Tokens(tokens_file, list(configuration.repositories)) if tokens_file else None
    return Listening(address, tokens, allow_anonymous, tls, health_address, drain_seconds)


def _configuration(path: Path | None, quiet: bool = False) -> Configuration:
    from treering.config.configuration import build_configuration, load_configuration

    usual = Path("treering.yaml")
    if path or usual.exists():
        return load_configuration(path or usual)
    if not quiet:
        warn("There is no treering.yaml here. Without node types, you can only import and read.")
    return build_configuration({"repositories": {"default": {}}}, usual)


@contextmanager
def _database(url: str | None, data: Path | None) -> Iterator[str]:
    from treering.postgres.private import private_postgres

    if url:
        # One that comes from a Secret's file tends to end in a line break.
        _keep_password_secret(url := url.strip())
        yield url
    else:
        with private_postgres(data or _default_data_folder()) as private_url:
            yield private_url


def _keep_password_secret(url: str) -> None:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    keep_secret(os.environ.get("PGPASSWORD", ""))
    # A malformed URL is reported when it is used.
    with suppress(psycopg.Error):
        parts = conninfo_to_dict(url)
        keep_secret(str(parts.get("password", "")))
        # The driver would take the password's rest for the host or port, and quote that.
        if "://" in url and any(
            "@" in str(parts.get(x, ""))[1:] for x in ("host", "port", "dbname")
        ):
            raise ConfigurationError(
                "The database URL is malformed. In a password, write @ as %40 and / as %2F."
            )


def _default_data_folder() -> Path:
    """Under root, PostgreSQL runs as another user, who cannot enter a folder such as /root."""
    here = Path.cwd()
    if os.geteuid() != 0 or all(each.stat().st_mode & 0o001 for each in (here, *here.parents)):
        return Path(".treering")
    folder = Path("/var/lib/treering") / hashlib.sha256(bytes(here)).hexdigest()[:12]
    warn(f"Only root can enter {here}, so the data is in {folder}.")
    return folder


def _serve(
    service: Service,
    listening: Listening,
    log_level: str,
    until_input_ends: bool,
    metrics_listen: str | None,
) -> None:
    from treering.logs import configure_logging
    from treering.rpc.server import serve
    from treering.telemetry.switch import telemetry

    async def run() -> None:
        loop = asyncio.get_running_loop()
        for each in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(each, on_signal)
        if until_input_ends:
            loop.add_reader(sys.stdin, on_end_of_input)
        await serve(service, listening, announce, leaving)

    def on_signal() -> None:
        # A second one cuts the draining short.
        (service.stopping if leaving.is_set() else leaving).set()

    def on_end_of_input() -> None:
        asyncio.get_running_loop().remove_reader(sys.stdin)
        service.stopping.set()

    def announce(port: int) -> None:
        if not until_input_ends:
            host = listening.address.rpartition(":")[0]
            say(f"ready: {service.name} at {host}:{port}", flush=True)

    leaving = asyncio.Event()
    configure_logging(log_level)
    # The graph's cache is large and long-lived; frequent collections would only walk over it.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    with telemetry(service.name, metrics_listen):
        asyncio.run(run())
