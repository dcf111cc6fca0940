"""Where content departs from its node types and dimensions."""

from __future__ import annotations

from enum import StrEnum

from treering.model.points import Point
from treering.model.record import Record


class FindingType(StrEnum):
    TETHERED_NODE_MISSING = "TETHERED_NODE_MISSING"
    NODE_IS_NOT_TETHERED_BUT_SHOULD_BE = "NODE_IS_NOT_TETHERED_BUT_SHOULD_BE"
    TETHERED_NODE_TYPE_WRONG = "TETHERED_NODE_TYPE_WRONG"
    DISALLOWED_TETHERED_NODE = "DISALLOWED_TETHERED_NODE"
    TETHERED_NODE_WRONGLY_ORDERED = "TETHERED_NODE_WRONGLY_ORDERED"
    NODE_TYPE_MISSING = "NODE_TYPE_MISSING"
    NODE_TYPE_ABSTRACT = "NODE_TYPE_ABSTRACT"
    ROOT_NODE_TYPE_WRONG = "ROOT_NODE_TYPE_WRONG"
    DISALLOWED_CHILD_NODE = "DISALLOWED_CHILD_NODE"
    OBSOLETE_PROPERTY = "OBSOLETE_PROPERTY"
    NON_DESERIALIZABLE_PROPERTY = "NON_DESERIALIZABLE_PROPERTY"
    MISSING_DEFAULT_VALUE = "MISSING_DEFAULT_VALUE"
    OBSOLETE_REFERENCE = "OBSOLETE_REFERENCE"
    DISALLOWED_REFERENCE = "DISALLOWED_REFERENCE"
    NODE_COVERS_GENERALIZATION_OR_PEERS = "NODE_COVERS_GENERALIZATION_OR_PEERS"
    ORIGIN_NOT_ALLOWED = "ORIGIN_NOT_ALLOWED"
    ROOT_COVERAGE_WRONG = "ROOT_COVERAGE_WRONG"
    FALLBACK_COVERAGE_MISSING = "FALLBACK_COVERAGE_MISSING"


class Remedy(StrEnum):
    REPAIR = "repair"
    # A repair that would delete content.
    REMOVAL = "removal"
    # It takes a person's decision.
    MANUAL = "manual"

    def is_within(self, allow_removal: bool) -> bool:
        return self is Remedy.REPAIR or (self is Remedy.REMOVAL and allow_removal)


class Finding(Record, frozen=True, kw_only=True, omit_defaults=True):
    type: FindingType
    node_aggregate_id: str
    message: str
    remedy: Remedy
    # Whose declaration is not met. For a child with a tethered child's name, that is the parent's.
    node_type_name: str
    workspace_name: str = ""
    dimension_space_point: Point | None = None
    # Of the property, reference or missing child.
    name: str | None = None


class FindingGroup(Record, frozen=True, kw_only=True):
    """Findings that agree in workspace, node type, type, name and remedy."""

    count: int
    examples: tuple[Finding, ...]


class RepairReport(Record, frozen=True, kw_only=True):
    repaired: tuple[FindingGroup, ...]
    # What the draft still has, or after a publish the workspace.
    left: tuple[FindingGroup, ...]
    # The draft, if repairs are waiting in it.
    draft_name: str | None
    published: bool
