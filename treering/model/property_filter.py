"""The filter language, as in `rank > 3 AND NOT title ^=~ 'draft'`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from treering import limits
from treering.errors import LimitExceeded, ParserException
from treering.model.comparing import Kind, classified, instant
from treering.model.search import fold

if TYPE_CHECKING:
    import lark

# AND and OR rank equally and group leftwards; NOT takes all that follows it.
_GRAMMAR = r"""
    expression: (_term JOIN)* (_term | negation)
    _term: "(" expression ")" | comparison
    negation: _NOT expression
    comparison: NAME OPERATOR (TEXT | NUMBER | BOOLEAN)

    _NOT.2: /NOT\b(?!\s*[=!^$*<>])/
    JOIN: /(AND|OR)\b/
    NAME: /\w{1,100}/
    OPERATOR: /[!^$*]?=~?|[<>]=?/
    TEXT: /'[^']*'|"[^"]*"/
    NUMBER: /-?[0-9]{1,300}(\.[0-9]+)?/
    BOOLEAN: /(true|false|TRUE|FALSE)\b/
    %ignore /\s+/
"""
_TOKEN_DESCRIPTIONS = {
    "NAME": "a property name",
    "OPERATOR": "an operator",
    "TEXT": "quoted text",
    "NUMBER": "a number",
    "BOOLEAN": "true or false",
    "JOIN": "AND or OR",
    "_NOT": "NOT",
    "LPAR": "(",
    "RPAR": ")",
}
_TEXT_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "^=": str.startswith,
    "$=": str.endswith,
    "*=": operator.contains,
}
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATORS = {"=": operator.eq, "!=": operator.eq} | _TEXT_OPERATORS | _RELATIONS
_A_TIME = "'2031-05-04' or '2031-05-04T09:30:00+02:00'"

Properties = Mapping[str, Any]
# The names of the properties' types, as far as they are known.
Types = Mapping[str, str]
Literal = str | float | bool


class Bound(NamedTuple):
    """Of a property's numbers or times. It includes its value."""

    name: str
    kind: Kind
    value: Any
    is_upper: bool


@dataclass(frozen=True)
class PropertyFilter:
    matches: Callable[[Properties, Types], bool]
    property_names: tuple[str, ...]
    # Every match has at least one of these exact values, so an index can find the candidates.
    # None if there is no such list.
    needs_one_of: tuple[tuple[str, Kind, Any], ...] | None = None
    # Every match has a value within each of these or, beside a time, a text.
    bounds: tuple[Bound, ...] = ()


@lru_cache(maxsize=256)
def parse_property_filter(text: str) -> PropertyFilter:
    import lark

    if len(text.encode(errors="replace")) > limits.FILTER_BYTES:
        raise LimitExceeded(f"A filter may have {limits.FILTER_BYTES:,} bytes at most.")
    try:
        return _compile(_parser().parse(text), depth=0)
    except lark.UnexpectedInput as error:
        token = getattr(error, "token", None)
        offset = len(text) if token is not None and token.type == "$END" else error.pos_in_stream
        names = getattr(error, "accepts", None) or getattr(error, "allowed", ())
        expected = sorted(_TOKEN_DESCRIPTIONS[n] for n in names if n in _TOKEN_DESCRIPTIONS)
        found = repr(text[offset:][:20]) if text[offset:] else "the end"
        raise _fault(offset, f"Expected {', or '.join(expected)}, but found {found}") from None


@cache
def _parser() -> lark.Lark:
    import lark

    return lark.Lark(_GRAMMAR, start="expression", parser="lalr")


def _fault(offset: int | None, problem: str) -> ParserException:
    character = (offset or 0) + 1
    return ParserException(f"Filter, character {character}: {problem}.", character=character)


def _compile(tree: Any, depth: int) -> PropertyFilter:
    if tree.data == "comparison":
        return _comparison(*tree.children)
    if tree.data == "negation":
        negated = _compile(tree.children[0], depth)
        return PropertyFilter(lambda *given: not negated.matches(*given), negated.property_names)
    if depth > limits.FILTER_DEPTH:
        raise LimitExceeded(f"A filter may be nested {limits.FILTER_DEPTH} deep at most.")
    first, *terms = (_compile(term, depth + 1) for term in tree.children[::2])
    return _chain(first, list(zip(tree.children[1::2], terms, strict=True)))


def _chain(first: PropertyFilter, rest: list[tuple[str, PropertyFilter]]) -> PropertyFilter:
    def matches(properties: Properties, types: Types) -> bool:
        result = first.matches(properties, types)
        for join, term in rest:
            # After a true AND or a false OR, the term decides.
            if result == (join == "AND"):
                result = term.matches(properties, types)
        return result

    needs, bounds = first.needs_one_of, first.bounds
    for join, term in rest:
        if join == "AND":
            needs = needs or term.needs_one_of
            bounds += term.bounds
        else:
            needs = needs and term.needs_one_of and needs + term.needs_one_of
            bounds = ()
    names = [*first.property_names, *(name for _, term in rest for name in term.property_names)]
    return PropertyFilter(matches, tuple(dict.fromkeys(names)), needs, bounds)


def _comparison(name_token: lark.Token, sign: lark.Token, token: lark.Token) -> PropertyFilter:
    name, symbol, literal = str(name_token), sign.rstrip("~"), _literal(token)
    if symbol in _TEXT_OPERATORS and not isinstance(literal, str):
        raise _fault(token.start_pos, f"{symbol} needs quoted text")
    if symbol in _RELATIONS and isinstance(literal, bool):
        raise _fault(token.start_pos, f"{symbol} cannot compare true or false")
    folds_case = sign.endswith("~") and isinstance(literal, str)
    kind, wanted = classified(fold(str(literal)) if folds_case else literal, "string")
    moment = instant(str(literal)) if kind is Kind.TEXT and symbol not in _TEXT_OPERATORS else None
    holds, negated = _OPERATORS[symbol], symbol == "!="
    # All that is set lies after the empty text.
    is_no_time = symbol in _RELATIONS and kind is Kind.TEXT and literal and not moment

    def matches(properties: Properties, types: Types) -> bool:
        value: Any = properties.get(name)
        if is_no_time and name in types and classified(value, types[name])[0] is Kind.TIME:
            raise _fault(token.start_pos, f"{name!r} is a time, so write one like {_A_TIME}")
        # Beside anything but a time, a time is its text.
        found, compared = classified(value, types.get(name) if moment else "string")
        if found is Kind.TIME:
            return holds(compared, moment) != negated
        if found is not kind:
            return negated
        return holds(fold(value) if folds_case else value, wanted) != negated

    if symbol in _RELATIONS and (moment or kind is Kind.NUMBER):
        bound = Bound(name, Kind.TIME if moment else kind, moment or literal, "<" in symbol)
        return PropertyFilter(matches, (name,), bounds=(bound,))
    if symbol != "=" or folds_case:
        return PropertyFilter(matches, (name,))
    as_time = [(name, Kind.TIME, moment)] if moment else []
    return PropertyFilter(matches, (name,), ((name, kind, literal), *as_time))


def _literal(token: lark.Token) -> Literal:
    if token.type == "TEXT":
        return token[1:-1]
    if token.type == "BOOLEAN":
        return token.lower() == "true"
    return float(token) if "." in token else int(token)
