"""The options of a mapping, checked against the node types."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, field

from command_service.flows.documents.last_source import Overwrite
from command_service.flows.steps.conversion import Spelling
from command_service.flows.steps.expressions import Expression
from command_service.flows.steps.step import KeyedOptions
from treering._server.config.reading import Place, Settings
from treering.errors import InvalidArgumentException
from treering.flows import Content
from treering.model.content_model import ContentModel
from treering.model.documents import DOCUMENT_PROPERTIES
from treering.model.identifiers import NodeId
from treering.model.node_types import NodeType
from treering.model.points import Point
from treering.model.property_types import PropertyType
from treering.model.values import suggestion

_Mark = Literal[".", ","]
_DateOrder = Literal["dmy", "mdy", "ymd"]
_Year = Annotated[int, Meta(ge=1000, le=9900)]


class PropertySettings(Settings, frozen=True, kw_only=True):
    sourced_from: str = "@"
    required: bool = False
    # Whether all records may lack its column.
    optional: bool = False
    overwrite: Overwrite | None = None
    # Of a structured value.
    properties: dict[str, Any] = field(default_factory=dict)
    # Of a reference: the targets' type, and their property that holds the key. Default: the URI.
    target_entity_type: str = ""
    by: str = ""
    decimal_separator: _Mark | None = None
    date_order: _DateOrder | None = None
    date_format: str | None = None
    earliest_year: _Year | None = None
    list_separator: Annotated[str, Meta(min_length=1)] | None = None


class VariantSettings(Settings, frozen=True, kw_only=True):
    point: dict[str, str]
    properties: dict[str, Any]


class EntitySettings(Settings, frozen=True, kw_only=True):
    target_entity_type: str
    properties: dict[str, Any]
    uri_expression: str = ""
    expression_context: str = ""
    # Whether all records may lack the context.
    optional: bool = False
    parent: NodeId | None = None
    point: dict[str, str] | None = None
    variants: list[VariantSettings] = field(default_factory=list)
    collections: list[str] = field(default_factory=list)


class MappingOptions(KeyedOptions, frozen=True, kw_only=True):
    target_entity_type: str
    properties: dict[str, Any]
    uri_expression: str = ""
    parent: NodeId | None = None
    point: dict[str, str] | None = None
    variants: list[VariantSettings] = field(default_factory=list)
    related_entity_mappings: list[EntitySettings] = field(default_factory=list)
    attach_source_document: bool = False
    validate_entity: Literal["doNotValidate", "accept", "reject"] = "doNotValidate"
    decimal_separator: _Mark | None = None
    date_order: _DateOrder | None = None
    date_format: str | None = None
    earliest_year: _Year | None = None
    time_zone: str = ""


@dataclass(frozen=True)
class PropertyRule:
    settings: PropertySettings
    expression: Expression
    spelling: Spelling
    nested: dict[str, PropertyRule]
    # None for a reference, or a part of a structured value.
    type: PropertyType | None

    def evaluate(self, record: Any) -> Any:
        value = self.expression(record)
        if not self.nested or value is None:
            return value
        parts = [
            {name: rule.evaluate(each) for name, rule in self.nested.items()}
            for each in (value if isinstance(value, list) else [value])
        ]
        for name, rule in self.nested.items():
            if rule.settings.required and any(each[name] in (None, "", []) for each in parts):
                raise ValueError(
                    f"Its {name} is required, but `{rule.expression.text}` gave nothing."
                )
        return parts if isinstance(value, list) else parts[0]


class EntityRules:
    def __init__(
        self,
        settings: EntitySettings | MappingOptions,
        node_type: NodeType,
        options: MappingOptions,
        model: ContentModel,
        place: Place,
    ) -> None:
        self.node_type = node_type
        self.parent = settings.parent
        self._options = options
        self._model = model
        try:
            self._zone = ZoneInfo(options.time_zone) if options.time_zone else UTC
        except (KeyError, ValueError, OSError):
            raise (place / "timeZone").error("Expected a name such as Europe/Oslo.") from None
        related = settings if isinstance(settings, EntitySettings) else None
        self.collections = related.collections if related else []
        context = related and related.expression_context
        self.context = Expression(context, place / "expressionContext") if context else None
        self.is_optional = bool(related and related.optional)
        if self.is_optional and not context:
            raise (place / "optional").error("It is for a mapping with an `expressionContext`.")
        uri = settings.uri_expression
        if related and not uri:
            raise (place / "uriExpression").error("A related entity needs one.")
        self.uri = Expression(uri, place / "uriExpression") if uri else None
        self.point = self._point(settings.point, place / "point")
        self.by_point = {self.point: self._rules(settings.properties, place / "properties")}
        for index, variant in enumerate(settings.variants):
            at = place / "variants" / str(index)
            if (point := self._point(variant.point, at / "point")) in self.by_point:
                raise (at / "point").error(f"{point} is mapped twice.")
            self.by_point[point] = self._rules(variant.properties, at / "properties")

    def records(self, instance: Any) -> list[Any]:
        """One for each entity."""
        found = self.context(instance) if self.context else [instance]
        return found if isinstance(found, list) else [found] if found else []

    def targets(self, source: Content) -> Iterator[tuple[str, Any]]:
        """The URI and the record of each entity."""
        for record in self.records(source.instance):
            uri = self.uri(record) if self.uri else source.uri
            if self.uri and not (isinstance(uri, str) and uri):
                problem = f"`{self.uri.text}` gave {uri!r:.80}, which is no URI."
                raise InvalidArgumentException(problem)
            yield uri, record

    def _point(self, given: dict[str, str] | None, place: Place) -> Point:
        dimensions = self._model.dimensions
        point = dimensions.root_generalizations()[0] if given is None else Point.of(given)
        if not dimensions.allows(point):
            examples = ", ".join(map(str, dimensions.points[:5]))
            raise place.error(f"{point} is not allowed. Allowed points include {examples}.")
        return point

    def _rules(self, entries: dict[str, Any], place: Place) -> dict[str, PropertyRule]:
        declared = self.node_type.properties
        known = [x for x in (*declared, *self.node_type.references) if x not in DOCUMENT_PROPERTIES]
        rules = {}
        for name, entry in entries.items():
            if name not in known:
                problem = f"{self.node_type.name} does not declare this.{suggestion(name, known)}"
                raise (place / name).error(problem)
            if name in declared and declared[name].type is None:
                raise (place / name).error(f"Its type, {declared[name].declared_type}, is unknown.")
            wanted = declared[name].type if name in declared else None
            rules[name] = self._rule(entry, wanted, place / name)
            if rules[name].settings.by:
                self._check_key(rules[name], place / name)
        return rules

    def _check_key(self, rule: PropertyRule, place: Place) -> None:
        target = self._model.node_types.get(rule.settings.target_entity_type)
        if rule.type or not target or rule.settings.by not in target.properties:
            raise (place / "by").error(
                "This is for references, and must name a property of their `targetEntityType`."
            )

    def _rule(self, entry: Any, wanted: PropertyType | None, place: Place) -> PropertyRule:
        """Text is short for `sourcedFrom: TEXT`."""
        own = place.read(
            {"sourcedFrom": entry} if isinstance(entry, str) else entry, PropertySettings
        )
        if own.sourced_from == "@" and not own.properties and entry != "@":
            raise place.error("Say where the value comes from, with `sourcedFrom`.")
        if own.required and own.optional:
            raise (place / "optional").error("The property is `required` too.")
        options = self._options
        spelling = Spelling(
            own.decimal_separator or options.decimal_separator,
            own.date_order or options.date_order,
            own.date_format or options.date_format,
            self._zone,
            own.list_separator,
            own.earliest_year or options.earliest_year,
        )
        nested = {
            k: self._rule(v, None, place / "properties" / k) for k, v in own.properties.items()
        }
        for name, part in nested.items():
            if part.settings.overwrite:
                problem = "A structured value is written as a whole, so set it there."
                raise (place / "properties" / name / "overwrite").error(problem)
        expression = Expression(own.sourced_from, place / "sourcedFrom")
        return PropertyRule(own, expression, spelling, nested, wanted)
