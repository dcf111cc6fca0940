"""Certificates for both ends of a connection. gRPC says little about a faulty file, so each is
checked here first."""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc
import structlog

from treering.errors import ConfigurationError

_log = structlog.get_logger()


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
        configuration, seen = self._configuration(), self._stamps()

        def renewed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal seen
            if (stamps := self._stamps()) != seen:
                seen = stamps
                try:
                    return self._configuration()
                except ConfigurationError as error:
                    _log.error("the former certificate stays in use", problem=str(error))
            return None

        return grpc.dynamic_ssl_server_credentials(
            configuration,
            renewed,  # type: ignore[arg-type]
            require_client_authentication=bool(self.client_ca_file),
        )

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


def _authorities(file: str | Path) -> bytes:
    content = _read(file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except OSError:
        raise ConfigurationError(f"{file}: It holds no certificate in PEM form.") from None
    return content


def _key_pair(key_file: str | Path | None, cert_file: str | Path | None) -> tuple[bytes, bytes]:
    if not (key_file and cert_file):
        raise ConfigurationError("TLS needs both a certificate and its key.")
    pair = _read(key_file), _read(cert_file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert_file, key_file, password="")
    except OSError:
        raise ConfigurationError(
            f"{cert_file} and {key_file} must be a certificate and its own key, "
            "in PEM form and without a passphrase."
        ) from None
    return pair


def _read(file: str | Path) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ConfigurationError(f"{file}: {error.strerror}.") from None
