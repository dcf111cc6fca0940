"""One aggregate before the model."""

from __future__ import annotations

from dataclasses import dataclass

from treering.model.content_model import ContentModel
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.node_types import NodeType
from treering.model.points import Point
from treering.model.structures import NodeStructure


@dataclass(frozen=True)
class Case:
    model: ContentModel
    structure: NodeStructure

    @property
    def node_type(self) -> NodeType:
        return self.model.node_types[self.structure.node_type_name]

    def finding(
        self,
        type_: FindingType,
        remedy: Remedy,
        message: str,
        point: Point | None = None,
        name: str | None = None,
        declared_by: str = "",
    ) -> Finding:
        return Finding(
            type=type_,
            node_aggregate_id=self.structure.id,
            message=message,
            remedy=remedy,
            node_type_name=declared_by or self.structure.node_type_name,
            dimension_space_point=point,
            name=name,
        )
