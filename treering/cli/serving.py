"""`treering dev`, and each service alone. Imports are late, because clients need none of them."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treering._server.namesakes import make_room_for_namesakes
from treering._wire.channels import COMMAND_ADDRESS, DEFAULT_PORT, WORKER_ADDRESS, Credentials
from treering._wire.tls import ClientTls, ServerTls
from treering.cli.addresses import require_free, require_well_formed
from treering.cli.database import database, default_data_folder
from treering.cli.output import say, warn
from treering.cli.service_options import (
    Config,
    Data,
    DatabaseUrl,
    HttpHosts,
    HttpOrigins,
    Level,
    Listen,
    LogLevel,
    ServiceOptions,
    with_service_options,
)
from treering.cli.starting import starting
from treering.errors import ConfigurationError

if TYPE_CHECKING:
    from treering._server.config.configuration import Configuration
    from treering._server.rpc.listening import Listening
    from treering._server.rpc.server import Service


def dev(
    config: Config = None,
    data: Data = None,
    port: Annotated[
        int, typer.Option(min=1, max=65534, help="The worker takes the next one.")
    ] = DEFAULT_PORT,
    http_port: Annotated[
        int | None, typer.Option(min=1, max=65534, help="Also serve HTTP, on this and the next.")
    ] = None,
    http_allow_host: HttpHosts = None,
    http_allow_origin: HttpOrigins = None,
    database_url: DatabaseUrl = None,
    log_level: Level = LogLevel.INFO,
) -> None:
    """Run both services and a private PostgreSQL on this machine, until interrupted."""
    with starting(log_level) as has_started:
        make_room_for_namesakes()
        from command_service.service import load_code as load_code_of_command_service
        from projection_worker.service import load_code as load_code_of_worker
        from treering.cli.supervisor import Supervisor

        if bool(ClientTls.from_environment()) != bool(os.environ.get("TREERING_TLS_CERT_FILE")):
            # The worker would never reach the command service.
            raise ConfigurationError(
                "The environment asks for TLS at only one end. Set both TREERING_TLS_CERT_FILE and "
                "TREERING_CA_FILE, or no TLS variable."
            )
        if http_port and abs(http_port - port) < 2:
            raise ConfigurationError(
                f"--port takes {port} and {port + 1}. Choose another --http-port."
            )
        configuration = _configuration(config)
        load_code_of_command_service(configuration)
        load_code_of_worker(configuration)
        data = None if database_url else data or default_data_folder()
        supervisor = Supervisor(data, has_started)
        with database(database_url, data) as url:
            options = ["--log-level", log_level, *(["--config", str(config)] if config else [])]
            options += (f"--http-allow-host={each}" for each in http_allow_host or ())
            options += (f"--http-allow-origin={each}" for each in http_allow_origin or ())
            supervisor.run(options, url, port, http_port, list(configuration.repositories))


@with_service_options
def command_service(options: ServiceOptions, listen: Listen = COMMAND_ADDRESS) -> None:
    """Run the command service alone."""
    with starting(options.log_level, options.until_input_ends) as has_started:
        make_room_for_namesakes()
        from command_service.service import CommandService, load_code

        load_code(configuration := _configuration(options.config, quiet=options.until_input_ends))
        listening = _listening(configuration, listen, options)
        with database(options.database_url, options.data) as url:
            _serve(CommandService(configuration, url), listening, options, has_started)


@with_service_options
def projection_worker(
    options: ServiceOptions,
    listen: Listen = WORKER_ADDRESS,
    command_address: Annotated[
        str, typer.Option(envvar="TREERING_COMMAND_ADDRESS")
    ] = COMMAND_ADDRESS,
) -> None:
    """Run the projection worker alone."""
    with starting(options.log_level, options.until_input_ends) as has_started:
        make_room_for_namesakes()
        from projection_worker.service import ProjectionWorker, load_code

        load_code(configuration := _configuration(options.config, quiet=options.until_input_ends))
        listening = _listening(configuration, listen, options)
        if not command_address.strip():
            raise ConfigurationError("--command-address is empty. Give it as HOST:PORT.")
        credentials = Credentials.from_environment()
        with database(options.database_url, options.data) as url:
            worker = ProjectionWorker(configuration, url, command_address, credentials)
            _serve(worker, listening, options, has_started)


def _listening(configuration: Configuration, address: str, options: ServiceOptions) -> Listening:
    from treering._server.access.tokens import Tokens
    from treering._server.rpc.listening import HttpListening, Listening

    addresses, http = {"--listen": address}, None
    if options.http_listen:
        addresses["--http-listen"] = options.http_listen
        allowed = options.http_allow_host or (), options.http_allow_origin or ()
        http = HttpListening.of(options.http_listen, *allowed)
    if options.health_listen:
        addresses["--health-listen"] = options.health_listen
    for option, each in addresses.items():
        require_well_formed(each, option)
    tls_files = (options.tls_cert, options.tls_key, options.tls_client_ca)
    listening = Listening(
        address,
        tokens=Tokens(options.tokens, list(configuration.repositories)) if options.tokens else None,
        allow_anonymous=options.allow_anonymous,
        tls=ServerTls(*tls_files) if any(tls_files) else None,
        health_address=options.health_listen,
        drain_seconds=options.drain_seconds,
        http=http,
    )
    for option, each in addresses.items():
        require_free(each, option)
    return listening


def _configuration(path: Path | None, quiet: bool = False) -> Configuration:
    from treering._server.config.configuration import build_configuration, load_configuration

    usual = Path("treering.yaml")
    if path or usual.exists():
        configuration = load_configuration(path or usual)
        # Its `pythonPath` may have brought some.
        make_room_for_namesakes()
        return configuration
    if not quiet:
        warn("There is no treering.yaml here. Without node types, you can only import and read.")
    return build_configuration({"repositories": {"default": {}}}, usual)


def _serve(
    service: Service, listening: Listening, options: ServiceOptions, has_started: threading.Event
) -> None:
    import uvloop

    from treering._server.rpc.server import serve
    from treering._server.telemetry.switch import telemetry
    from treering.logs import configure_logging

    async def run() -> None:
        loop = asyncio.get_running_loop()
        for each in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(each, on_signal)
        if options.until_input_ends:
            loop.add_reader(sys.stdin, on_end_of_input)
        await serve(service, listening, announce, leaving)

    def on_signal() -> None:
        # A second one cuts the draining short.
        (service.stopping if leaving.is_set() else leaving).set()

    def on_end_of_input() -> None:
        asyncio.get_running_loop().remove_reader(sys.stdin)
        service.stopping.set()

    def announce(port: int) -> None:
        has_started.set()
        if not options.until_input_ends:
            host = listening.address.rpartition(":")[0]
            say(f"ready: {service.name} at {host}:{port}", flush=True)
            if service.http_address:
                say(f"HTTP at {service.http_address}", flush=True)

    leaving = asyncio.Event()
    configure_logging(options.log_level)
    # The graph's cache is large and long-lived; frequent collections would only walk over it.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    with telemetry(service.name, options.metrics_listen):
        uvloop.run(run())
