"""Under the repository's lock: writing an entity's own values, in each of its variants."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from command_service.flows.documents.last_source import Sourcing, Supply, Verdict, same
from command_service.flows.documents.merged_edits import Edits, edits_of
from command_service.flows.documents.nodes import values_of
from treering._server.graph.records import Aggregate
from treering.flows import Content, document_id
from treering.model import commands as c
from treering.model.node_types import NodeType
from treering.model.points import Point
from treering.model.property_types import WrongType
from treering.model.record import Record
from treering.model.values import parse

_PLAIN = Sourcing()


class Variant(Record, frozen=True, kw_only=True):
    point: Point
    properties: dict[str, Any] = msgspec.field(default_factory=dict)
    # Without it, the variant is only updated if it exists.
    create: bool = True
    sourcing: dict[str, Sourcing] = msgspec.field(default_factory=dict)


class Disagreement(NamedTuple):
    workspace_name: str
    uri: str
    point: Point
    name: str
    editors_value: Any
    source_value: Any
    overwritten: bool


def variants_of(content: Content, node_type: NodeType, default_point: Point) -> list[Variant]:
    """The main point's first, and all values as they would be stored."""
    instance, info = content.instance, content.instance["info"]
    first = {
        "point": info.get("point") or default_point,
        "properties": instance.get(info["title"]) or {},
        "sourcing": instance.get("sourcing") or {},
    }
    variants = [parse(first, Variant), *parse(instance.get("variants") or [], list[Variant])]
    main, *others = (replace(x, properties=_as_stored(x.properties, node_type)) for x in variants)
    return [main, *(_compared_with(main, each) for each in others)]


def _compared_with(main: Variant, variant: Variant) -> Variant:
    """Users' code may have given it a value of its own in place of an inherited one."""
    own = {
        name: replace(how, inherited=False)
        for name, how in variant.sourcing.items()
        if not same(variant.properties.get(name), main.properties.get(name))
    }
    return replace(variant, sourcing=variant.sourcing | own)


def changes_since(read: list[Variant], variants: list[Variant]) -> list[Variant]:
    before = {each.point: each.properties for each in read}

    def changed(variant: Variant) -> dict[str, Any]:
        known = before.get(variant.point, {})
        values = variant.properties.items()
        return {k: v for k, v in values if k not in known or not same(v, known[k])}

    return [replace(each, properties=changed(each)) for each in variants]


def changes_to(stored: Aggregate, variants: list[Variant]) -> list[Variant]:
    def changed(variant: Variant) -> dict[str, Any]:
        if variant.point not in stored.nodes:
            return variant.properties
        present = values_of(stored.nodes[variant.point])
        return {k: v for k, v in variant.properties.items() if not same(v, present.get(k))}

    return [replace(each, properties=changed(each)) for each in variants]


class EntityWriter:
    """For one entity that exists."""

    def __init__(
        self,
        workspace: str,
        uri: str,
        node_type: NodeType,
        find: Callable[[str, str], Aggregate | None],
        send: Callable[[c.Command], None],
    ) -> None:
        self.disagreements: list[Disagreement] = []
        self._workspace = workspace
        self._uri = uri
        self._id = document_id(uri)
        self._type = node_type
        self._find = find
        self._send = send

    @property
    def _node(self) -> Aggregate:
        found = self._find(self._workspace, self._id)
        assert found
        return found

    def write(self, variants: list[Variant]) -> None:
        """Whatever editors have done."""
        for variant in variants:
            if variant.point not in self._node.nodes and variant.create:
                self._create(variant.point)
            if variant.point in self._node.nodes:
                self._set(variant.point, variant.properties)

    def write_around_editors(self, variants: list[Variant], supply: Supply) -> None:
        main = variants[0]
        main_before = self._values(main.point)
        kept_in_main: set[str] = set()
        for variant in variants:
            is_new = variant.point not in self._node.nodes
            if is_new and not self._wants(variant, supply):
                continue
            if is_new:
                self._create(variant.point)
            present, values = self._values(variant.point), {}
            for name, value in variant.properties.items():
                is_copy = variant.sourcing.get(name, _PLAIN).inherited and (
                    is_new or same(present.get(name), main_before.get(name))
                )
                if is_copy:
                    wins = name not in kept_in_main
                else:
                    wins = is_new or self._wins(variant, name, present.get(name), supply)
                if wins:
                    values[name] = value
                elif variant is main:
                    kept_in_main.add(name)
            self._set(variant.point, values)
        if len(self._node.nodes) > 1 and main.point == self._node.origins[-1]:
            self._update_copies(main, main_before, supply)

    def _update_copies(self, main: Variant, before: dict[str, Any], supply: Supply) -> None:
        """A variant that editors have made would otherwise keep the price of the day it was."""
        now = self._values(main.point)
        changed = [name for name in main.properties if not same(now.get(name), before.get(name))]
        for point in self._node.origins[:-1]:
            present, given = self._values(point), supply.names_at(point)
            copies = (x for x in changed if x not in given and same(present.get(x), before.get(x)))
            self._set(point, {name: now.get(name) for name in copies})

    def _wants(self, variant: Variant, supply: Supply) -> bool:
        """One that editors have removed comes back only with new values of its own."""
        if not (variant.create and supply.knows(variant.point)):
            return variant.create
        own = [
            (name, value, how)
            for name, value in variant.properties.items()
            if not (how := variant.sourcing.get(name, _PLAIN)).inherited
        ]
        if supply.is_master(_PLAIN) or any(
            supply.is_master(how) or supply.has_changed(variant.point, name, value, how)
            for name, value, how in own
        ):
            return True
        for name, value, _ in own:
            if value is not None:
                self._disagree(variant.point, name, None, value, overwritten=False)
        return False

    def _wins(self, variant: Variant, name: str, present: Any, supply: Supply) -> bool:
        point, value = variant.point, variant.properties[name]
        declaration = self._type.properties.get(name)
        # The rules refuse what is not declared.
        if same(value, present) or not (declaration or name in self._type.references):
            return True
        is_vacant = present is None or bool(declaration and same(present, declaration.default))
        how = variant.sourcing.get(name, _PLAIN)
        verdict = supply.judge(point, name, value, how, present, is_vacant)
        if verdict in (Verdict.KEEP_EDITORS, Verdict.OVERWRITE_EDITORS):
            self._disagree(point, name, present, value, verdict is Verdict.OVERWRITE_EDITORS)
        return verdict in (Verdict.WRITE, Verdict.OVERWRITE_EDITORS)

    def take_over(self, absorbed: Aggregate) -> None:
        """What editors have set on a merged entity that this one absorbs."""
        for point, edits in edits_of(absorbed, self._type).items():
            own = edits_of(self._node, self._type).get(point, {})
            for name in sorted(edits.keys() & own.keys()):
                if not same(lost := edits.pop(name), own[name]):
                    self._disagree(point, name, lost, own[name], overwritten=True)
            self.repeat({point: edits})

    def repeat(self, edits: Edits) -> None:
        self.write([Variant(point=point, properties=each) for point, each in edits.items()])

    def _disagree(
        self, point: Point, name: str, editors: Any, source: Any, overwritten: bool
    ) -> None:
        self.disagreements.append(
            Disagreement(self._workspace, self._uri, point, name, editors, source, overwritten)
        )

    # Commands

    def _values(self, point: Point) -> dict[str, Any]:
        return values_of(node) if (node := self._node.nodes.get(point)) else {}

    def _create(self, point: Point) -> None:
        self._send(
            c.CreateNodeVariant(
                workspace_name=self._workspace,
                node_aggregate_id=self._id,
                source_origin=self._node.origins[-1],
                target_origin=point,
            )
        )

    def _set(self, point: Point, values: Mapping[str, Any]) -> None:
        present, references = self._values(point), self._type.references
        changed = {k: v for k, v in values.items() if not same(v, present.get(k))}
        if properties := {k: v for k, v in changed.items() if k not in references}:
            self._send(
                c.SetNodeProperties(
                    workspace_name=self._workspace,
                    node_aggregate_id=self._id,
                    origin_dimension_space_point=point,
                    property_values=properties,
                )
            )
        for name in sorted(changed.keys() & references.keys()):
            self._send(
                c.SetNodeReferences(
                    workspace_name=self._workspace,
                    source_node_aggregate_id=self._id,
                    source_origin_dimension_space_point=point,
                    reference_name=name,
                    references=tuple(c.ReferenceTarget(target=x) for x in changed[name] or ()),
                )
            )


def _as_stored(values: dict[str, Any], node_type: NodeType) -> dict[str, Any]:
    """So that two spellings of one time compare equal. The rules refuse what does not fit."""
    stored = dict(values)
    for name, value in values.items():
        if name in node_type.references:
            stored[name] = parse(value or [], list[str]) or None
        elif (declaration := node_type.properties.get(name)) and declaration.type:
            with suppress(WrongType):
                stored[name] = declaration.type.accept(value)
    return stored
