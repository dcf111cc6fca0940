"""What a step is made of. The built-in parts give the same results as users' functions."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, ClassVar

from treering.model.commands import NodeCommand
from treering.model.content_model import ContentModel
from treering.model.record import Record

# The properties to set, or commands.
Result = Mapping[str, Any] | NodeCommand | Iterable[NodeCommand] | None


class Level(StrEnum):
    """What a part is given: the workspace's `ContentGraph`, an `Aggregate` or a `Node`."""

    GLOBAL = "global"
    AGGREGATE = "aggregate"
    NODE = "node"


class Part(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Its fields are its settings."""

    LEVEL: ClassVar[Level] = Level.NODE

    @property
    def level(self) -> Level:
        return self.LEVEL

    @property
    def property_names(self) -> Collection[str] | None:
        """Those that it reads or writes. None means that anything about a node may matter."""
        return ()

    def __call__(self, subject: Any, model: ContentModel) -> Any:
        """A filter returns whether it matches, and a transformation a `Result`."""
        raise NotImplementedError
