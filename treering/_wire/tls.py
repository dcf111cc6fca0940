"""Certificates for both ends of a connection. gRPC says little about a faulty file, so each is
checked here first."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import grpc

from treering.errors import ConfigurationError

T = TypeVar("T")


@dataclass(frozen=True)
class ClientTls:
    # Default: the public authorities.
    ca_file: str | Path | None = None
    # For a service that asks for the client's certificate.
    cert_file: str | Path | None = None
    key_file: str | Path | None = None

    @classmethod
    def from_environment(cls) -> ClientTls | None:
        names = ("TREERING_CA_FILE", "TREERING_CLIENT_CERT_FILE", "TREERING_CLIENT_KEY_FILE")
        files = [os.environ.get(each) or None for each in names]
        switch = os.environ.get("TREERING_TLS", "").lower()
        if switch not in ("", "0", "false", "1", "true"):
            raise ConfigurationError("TREERING_TLS must be 1 or 0.")
        is_on = switch in ("1", "true") if switch else any(files)
        return cls(*files) if is_on else None

    def credentials(self) -> grpc.ChannelCredentials:
        authorities = _authorities(self.ca_file) if self.ca_file else None
        if not (self.cert_file or self.key_file):
            return grpc.ssl_channel_credentials(authorities)
        return grpc.ssl_channel_credentials(authorities, *_key_pair(self.key_file, self.cert_file))


@dataclass(frozen=True)
class ServerTls:
    cert_file: Path | None
    key_file: Path | None
    # With it, a client must show a certificate from one of these authorities.
    client_ca_file: Path | None = None

    def credentials(self) -> grpc.ServerCredentials:
        """Renewed files are used from the next connection on."""
        configuration = _Renewing(self._configuration, self._stamps)
        return grpc.dynamic_ssl_server_credentials(
            configuration.current,
            lambda: configuration.current if configuration.renew() else None,  # type: ignore[arg-type,return-value]
            require_client_authentication=bool(self.client_ca_file),
        )

    def context(self) -> ssl.SSLContext:
        """The same for asyncio, which asks its context to wrap each new connection."""
        latest = _Renewing(self._context, self._stamps)

        class Delegating(ssl.SSLContext):
            def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
                latest.renew()
                return latest.current.wrap_bio(*arguments, **options)

        return Delegating(ssl.PROTOCOL_TLS_SERVER)

    def _context(self) -> ssl.SSLContext:
        context = _with_key_pair(self.key_file, self.cert_file)
        if self.client_ca_file:
            _trust(context, self.client_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def _configuration(self) -> grpc.ServerCertificateConfiguration:
        pair = _key_pair(self.key_file, self.cert_file)
        authorities = _authorities(self.client_ca_file) if self.client_ca_file else None
        return grpc.ssl_server_certificate_configuration([pair], authorities)

    def _stamps(self) -> list[tuple[int, int]]:
        files = (self.cert_file, self.key_file, self.client_ca_file)
        try:
            return [(x.st_ino, x.st_mtime_ns) for x in (each.stat() for each in files if each)]
        except OSError:
            return []


class _Renewing(Generic[T]):
    """What is built from files, and built again when they have changed."""

    def __init__(self, build: Callable[[], T], stamps: Callable[[], object]) -> None:
        self._build, self._stamps = build, stamps
        self._seen = stamps()
        self.current = build()

    def renew(self) -> bool:
        if (stamps := self._stamps()) == self._seen:
            return False
        self._seen = stamps
        try:
            self.current = self._build()
        except ConfigurationError as error:
            # Here, because clients need no log.
            from structlog import get_logger

            get_logger().error("the former certificate stays in use", problem=str(error))
            return False
        return True


def _authorities(file: str | Path) -> bytes:
    content = _read(file)
    _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), file)
    return content


def _trust(context: ssl.SSLContext, file: str | Path) -> None:
    try:
        context.load_verify_locations(file)
    except OSError:
        raise ConfigurationError(f"{file}: It holds no certificate in PEM form.") from None


def _key_pair(key_file: str | Path | None, cert_file: str | Path | None) -> tuple[bytes, bytes]:
    if not (key_file and cert_file):
        raise ConfigurationError("TLS needs both a certificate and its key.")
    pair = _read(key_file), _read(cert_file)
    _with_key_pair(key_file, cert_file)
    return pair


def _with_key_pair(key_file: str | Path | None, cert_file: str | Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert_file or "", key_file, password="")
    except OSError:
        raise ConfigurationError(
            f"{cert_file} and {key_file} must be a certificate and its own key, "
            "in PEM form and without a passphrase."
        ) from None
    return context


def _read(file: str | Path) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ConfigurationError(f"{file}: {error.strerror}.") from None
