"""JMESPath, with some functions for text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError

from command_service.flows.files.text import folded
from treering._server.config.reading import Place
from treering.errors import InvalidArgumentException
from treering.model.values import suggestion

_TEXT: Any = {"types": ["string", "null"]}


class _Functions(functions.Functions):
    @functions.signature(_TEXT)
    def _func_lower(self, text: str | None) -> str | None:
        return text and text.lower()

    @functions.signature(_TEXT)
    def _func_upper(self, text: str | None) -> str | None:
        return text and text.upper()

    @functions.signature(_TEXT)
    def _func_trim(self, text: str | None) -> str | None:
        return text and text.strip()

    @functions.signature(_TEXT, {"types": ["string"]})
    def _func_split(self, text: str | None, separator: str) -> list[str]:
        return text.split(separator) if text else []

    @functions.signature({"types": [], "variadic": True})
    def _func_concat(self, *parts: Any) -> str | None:
        """Null if a part is empty, so that records without a key do not all get one URI."""
        return None if None in parts or "" in parts else "".join(map(str, parts))


_OPTIONS = jmespath.Options(custom_functions=_Functions())


class Expression:
    def __init__(self, text: str, place: Place) -> None:
        try:
            self._compiled = jmespath.compile(text)
        except (JMESPathError, RecursionError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise place.error(f"{text!r} is not JMESPath: {cause}.") from None
        self.text = text
        known = vars(_Functions)["FUNCTION_TABLE"]
        for name in _named(self._compiled.parsed, "function_expression"):
            if name not in known:
                raise place.error(f"There is no function {name!r}.{suggestion(name, known)}")
        self._fields = set(_named(self._compiled.parsed, "field"))

    def __call__(self, record: Any) -> Any:
        """A top-level field is also found in another case or spacing, as headers of tables are."""
        if isinstance(record, dict) and not self._fields <= record.keys():
            spelt = {folded(key): value for key, value in record.items()}
            record = {x: spelt[folded(x)] for x in self._fields if folded(x) in spelt} | record
        try:
            return self._compiled.search(record, _OPTIONS)
        except JMESPathError as error:
            raise InvalidArgumentException(f"`{self.text}` failed: {error}") from None


def _named(node: Any, kind: str) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == kind:
            yield node["value"]
        for child in node["children"]:
            yield from _named(child, kind)
