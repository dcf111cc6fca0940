"""`treering dev`, and each service alone. Imports are late, because clients need none of them."""

from __future__ import annotations

import asyncio
import gc
import hashlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treering.cli.output import say, warn
from treering.rpc.channels import COMMAND_ADDRESS, DEFAULT_PORT, WORKER_ADDRESS

if TYPE_CHECKING:
    from treering.config.configuration import Configuration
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
    log_level: Level = LogLevel.INFO,
    metrics_listen: MetricsListen = None,
    until_input_ends: UntilInputEnds = False,
) -> None:
    """Run the command service alone."""
    from command_service.service import CommandService, load_code

    load_code(configuration := _configuration(config, quiet=until_input_ends))
    with _database(database_url, data) as url:
        _serve(
            CommandService(configuration, url), listen, log_level, until_input_ends, metrics_listen
        )


def projection_worker(
    config: Config = None,
    listen: Listen = WORKER_ADDRESS,
    command_address: Annotated[
        str, typer.Option(envvar="TREERING_COMMAND_ADDRESS")
    ] = COMMAND_ADDRESS,
    database_url: DatabaseUrl = None,
    data: Data = None,
    log_level: Level = LogLevel.INFO,
    metrics_listen: MetricsListen = None,
    until_input_ends: UntilInputEnds = False,
) -> None:
    """Run the projection worker alone."""
    from projection_worker.service import ProjectionWorker, load_code

    load_code(configuration := _configuration(config, quiet=until_input_ends))
    with _database(database_url, data) as url:
        _serve(
            ProjectionWorker(configuration, url, command_address),
            listen,
            log_level,
            until_input_ends,
            metrics_listen,
        )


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
        yield url
    else:
        with private_postgres(data or _default_data_folder()) as private_url:
            yield private_url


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
    address: str,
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
            loop.add_signal_handler(each, service.stopping.set)
        if until_input_ends:
            loop.add_reader(sys.stdin, on_end_of_input)
        await serve(service, address, announce)

    def on_end_of_input() -> None:
        asyncio.get_running_loop().remove_reader(sys.stdin)
        service.stopping.set()

    def announce(port: int) -> None:
        if not until_input_ends:
            say(f"ready: {service.name} at {address.rpartition(':')[0]}:{port}", flush=True)

    configure_logging(log_level)
    # The graph's cache is large and long-lived; frequent collections would only walk over it.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    with telemetry(service.name, metrics_listen):
        asyncio.run(run())
