"""What every hook and projection is built with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import structlog

from treering.model.content_model import ContentModel
from treering.model.dimensions import Dimensions
from treering.model.node_types import NodeTypes


@dataclass(frozen=True, kw_only=True)
class Context:
    # Its key and options in treering.yaml.
    name: str
    options: Mapping[str, Any]
    # The user's own objects, from `services` there.
    services: Mapping[str, Any]
    model: ContentModel

    @property
    def repository(self) -> str:
        return self.model.repository

    @property
    def node_types(self) -> NodeTypes:
        return self.model.node_types

    @property
    def dimensions(self) -> Dimensions:
        return self.model.dimensions

    @property
    def log(self) -> structlog.typing.FilteringBoundLogger:
        log: structlog.typing.FilteringBoundLogger = structlog.get_logger()
        return log.bind(repository=self.repository, hook=self.name)
