"""The values that custom steps have replaced in entities, which they read again next time.

A mapping writes only what its source has changed. A step that adds tax to the mapped price would
otherwise find its own result every night, and add the tax to that.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

from command_service.flows.documents.entities import Variant
from command_service.flows.documents.last_source import LastSource
from command_service.flows.documents.nodes import copied, values_by_point
from treering.flows import Content
from treering.model.points import Point

# The key in a document's metadata.
REPLACED = "replaced"


class Replaced:
    """Of one entity, as a step has read it."""

    def __init__(self, entity: Content, step: str) -> None:
        self._step = step
        self._last = LastSource(entity.uri, entity.context.metadata)
        # A plain record may look like an entity.
        self._values = values_by_point(entity) if self._last.by_step else {}
        # By step, point and property. The value's JSON is a key, since a search looks at values.
        self._by_step: dict[str, dict[str, dict[str, dict[str, None]]]] = (
            entity.context.metadata.get(REPLACED, {})
        )

    def restore(self) -> None:
        """Changes the entity, to what it was before the step."""
        for point, values in self._values.items():
            for name in self._by_step.get(self._step, {}).get(point.key, ()):
                values[name] = self._before_step(point, name)
                if values[name] is None:
                    del values[name]

    def _before_step(self, point: Point, name: str) -> Any:
        """Goes back through the steps that have replaced the value since."""
        value = present = self._values.get(point, {}).get(name)
        replacing = {
            step: found
            for step, points in self._by_step.items()
            if (found := points.get(point.key, {}).get(name))
        }
        while (givers := self._last.givers(point, name, value)) and givers <= replacing.keys():
            step = self._step if self._step in givers else min(givers)
            value = msgspec.json.decode(next(iter(replacing.pop(step))))
            if step == self._step:
                return value
        return present

    def after(self, changes: Iterable[Variant]) -> dict[str, Any]:
        """The metadata. A property that no other step gives is this step's to build on."""
        others = (points for step, points in self._last.by_step.items() if step != self._step)
        shared = {name for points in others for names in points.values() for name in names}
        own = copied(self._by_step.get(self._step, {}))
        for variant in changes:
            for name in shared & variant.properties.keys():
                before = msgspec.json.encode(self._before_step(variant.point, name), order="sorted")
                own.setdefault(variant.point.key, {})[name] = {before.decode(): None}
        return {REPLACED: self._by_step | {self._step: own}} if own else {}
