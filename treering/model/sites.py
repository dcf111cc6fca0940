"""The sites that an import brings, in the form of Neos's `sites.json`."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from treering.model.identifiers import NodeName
from treering.model.record import Record

__all__ = ["Domain", "Site"]

_Hostname = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\Z", max_length=253)]


class Domain(Record, frozen=True, kw_only=True):
    hostname: _Hostname
    scheme: Literal["https", "http"] | None = None
    port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    active: bool = True
    primary: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "hostname", self.hostname.lower())


class Site(Record, frozen=True, kw_only=True):
    name: str = ""
    # Of the site's home page.
    node_name: NodeName
    site_resources_package_key: str = ""
    online: bool = True
    domains: tuple[Domain, ...]

    def __post_init__(self) -> None:
        force_setattr(self, "node_name", self.node_name.lower())

    @property
    def active_domains(self) -> list[Domain]:
        """The primary one first."""
        return sorted((x for x in self.domains if x.active), key=lambda x: not x.primary)
