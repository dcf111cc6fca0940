"""JMESPath's evaluation, refusing where it would give a wrong answer without a word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from jmespath.visitor import TreeInterpreter

from command_service.flows.steps.times import instant

_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)\s*")
_BOOLEAN = re.compile(r"true|false|yes|no|[yn01]", re.IGNORECASE)
_ADVICE = "Convert text with `to_number(…)`."

_ORDERINGS = ("max", "min", "sort", "max_by", "min_by", "sort_by")


class _WrongShape(ValueError):
    """One value where a list is expected, or the reverse. JMESPath would give null."""


class Interpreter(TreeInterpreter):
    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"]
        if isinstance(value, list) and any(isinstance(x, dict) and name in x for x in value):
            raise _WrongShape(
                f"It takes {name!r} of a list. Put `[*]` or `[0]` before it, and if this is XML, "
                "name the repeated element in the ingestion step's `listElements`."
            )
        # An XML element is plain text whenever it happens to have no attributes.
        if name == "#text" and isinstance(value, str):
            return value
        return super().visit_field(node, value)

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, _listed(value))

    def visit_slice(self, node: Any, value: Any) -> Any:
        return super().visit_slice(node, _listed(value))

    def visit_projection(self, node: Any, value: Any) -> Any:
        return super().visit_projection(self._over_list(node, value), value)

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        return super().visit_filter_projection(self._over_list(node, value), value)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        return super().visit_flatten(self._over_list(node, value), value)

    def _over_list(self, node: Any, value: Any) -> Any:
        base, *others = node["children"]
        return node | {"children": [_literal(_listed(self.visit(base, value))), *others]}

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        """`tag[*].code || [tag.code]` provides for both shapes."""
        left, right = node["children"]
        try:
            found = self.visit(left, value)
        except _WrongShape:
            if not {*named(left, "field")} <= {*named(right, "field")}:
                raise
            found = None
        return super().visit_or_expression(node | {"children": [_literal(found), right]}, value)

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        name, arguments = node["value"], [self.visit(each, value) for each in node["children"]]
        if name in _ORDERINGS and (keys := _sort_keys(name, arguments)):
            if ordered := _by_instant(name, arguments[0], keys):
                return ordered if name.startswith("sort") else ordered[0]
            _require_one_order(name, keys)
        if name == "contains" and len(arguments) == 2 and isinstance(arguments[0], list):
            for each in () if arguments[1] in arguments[0] else arguments[0]:
                _require_comparable(each, arguments[1])
        literals = [*map(_literal, arguments)]
        return super().visit_function_expression(node | {"children": literals}, value)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = sides = [self.visit(each, value) for each in node["children"]]
        if all(instants := [*map(instant, sides)]):
            by_instant: Any = self.COMPARATOR_FUNC[node["value"]]
            return by_instant(*instants)
        texts = [each for each in sides if isinstance(each, str)]
        is_numeric = all(_NUMBER.fullmatch(each) for each in texts)
        is_order = node["value"] not in ("eq", "ne")
        _require_comparable(left, right, is_order)
        literals = [*map(_literal, sides)]
        answer = super().visit_comparator(node | {"children": literals}, value)
        if is_order and len(texts) == 2 and is_numeric:
            compare: Any = self.COMPARATOR_FUNC[node["value"]]
            if answer != compare(float(left), float(right)):
                problem = f"{left!r:.80} and {right!r:.80} have another order as numbers."
                raise ValueError(f"{problem} {_ADVICE}")
        return answer


def named(node: Any, kind: str) -> Iterator[str]:
    """The fields or the functions that a parsed expression names."""
    if isinstance(node, dict):
        if node["type"] == kind:
            yield node["value"]
        for child in node["children"]:
            yield from named(child, kind)


def _literal(value: Any) -> dict[str, Any]:
    return {"type": "literal", "value": value}


def _listed(value: Any) -> Any:
    if isinstance(value, list) or value in (None, "", {}):
        return value
    raise _WrongShape(
        f"It expects a list, but found only {value!r:.80}. If that is an XML element, name it in "
        "the ingestion step's `listElements`. Otherwise use `to_array(…)`."
    )


def _require_comparable(left: Any, right: Any, is_order: bool = False) -> None:
    """`price == 'n/a'` has a right answer, whereas `'0' == 0` is false by surprise."""
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if not isinstance(text, str):
        return
    if type(other) in (int, float) and (is_order or _NUMBER.fullmatch(text)):
        advice = _ADVICE
    elif isinstance(other, bool) and _BOOLEAN.fullmatch(text):
        advice = f"Compare text with text, as in `== {text!r}`."
    else:
        return
    raise ValueError(f"It compares {left!r:.80} with {right!r:.80}. {advice}")


def _sort_keys(function: str, arguments: list[Any]) -> list[Any]:
    match arguments:
        case [list(items)] if not function.endswith("_by"):
            return items
        case [list(items), key] if function.endswith("_by") and hasattr(key, "expression"):
            return [key.visit(key.expression, each) for each in items]
    return []


def _require_one_order(function: str, keys: list[Any]) -> None:
    if all(isinstance(each, str) and _NUMBER.fullmatch(each) for each in keys):
        as_text, as_numbers = [*map(float, sorted(keys))], sorted(map(float, keys))
        used = {"max": slice(-1, None), "min": slice(1)}.get(function[:3], slice(None))
        if as_text[used] != as_numbers[used]:
            raise ValueError(f"{keys!r:.80} have another order as numbers. {_ADVICE}")


def _by_instant(function: str, items: list[Any], keys: list[Any]) -> list[Any]:
    """The items in the function's order if it orders them by times, and otherwise none."""
    timed = [(time, x) for key, x in zip(keys, items, strict=True) if (time := instant(key))]
    timed.sort(key=lambda pair: pair[0], reverse=function.startswith("max"))
    return [each for _, each in timed] if len(timed) == len(items) else []
