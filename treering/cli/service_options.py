"""The options that both services take."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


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
Level = Annotated[LogLevel, typer.Option(envvar="TREERING_LOG_LEVEL", case_sensitive=False)]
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
HttpListen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        envvar="TREERING_HTTP_LISTEN",
        help="Also serve HTTP and JSON, by the Connect protocol.",
    ),
]
HttpHosts = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        envvar="TREERING_HTTP_ALLOW_HOST",
        help="A name by which the HTTP port is called, beyond localhost. Repeat it for several.",
    ),
]
HttpOrigins = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ORIGIN",
        envvar="TREERING_HTTP_ALLOW_ORIGIN",
        help="Let this origin's web pages call the HTTP port. Repeat it for several.",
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


@dataclass(frozen=True)
class ServiceOptions:
    config: Config = None
    database_url: DatabaseUrl = None
    data: Data = None
    tokens: TokensFile = None
    allow_anonymous: AllowAnonymous = False
    tls_cert: TlsCert = None
    tls_key: TlsKey = None
    tls_client_ca: TlsClientCa = None
    health_listen: HealthListen = None
    http_listen: HttpListen = None
    http_allow_host: HttpHosts = None
    http_allow_origin: HttpOrigins = None
    drain_seconds: DrainSeconds = 0
    log_level: Level = LogLevel.INFO
    metrics_listen: MetricsListen = None
    until_input_ends: UntilInputEnds = False


def with_service_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field as an option. The command gets them as its first argument."""
    shared = inspect.get_annotations(ServiceOptions, eval_str=True)
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter(name, keyword, default=getattr(ServiceOptions, name), annotation=kind)
        for name, kind in shared.items()
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        command(ServiceOptions(**{name: given.pop(name) for name in shared}), **given)

    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return run
