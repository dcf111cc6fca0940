"""JMESPath, with some functions for text."""

from __future__ import annotations

from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError, JMESPathTypeError

from command_service.flows.files.text import folded
from command_service.flows.steps.interpreter import Interpreter, named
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
        if not separator:
            raise ValueError("`split` needs a separator.")
        return text.split(separator) if text else []

    @functions.signature({"types": []})
    def _func_to_number(self, value: Any) -> Any:
        """Null stands for text that is no number, and not for one that is written another way."""
        number = super()._func_to_number(value)  # type: ignore[misc]
        if number is None and isinstance(value, str) and any(map(str.isdigit, value)):
            raise ValueError(f"`to_number` reads numbers such as 1234.5, not {value!r:.80}.")
        return number

    @functions.signature({"types": []})
    def _func_to_string(self, value: Any) -> Any:
        """An absent value stays absent, instead of becoming the word "null"."""
        return None if value is None else super()._func_to_string(value)  # type: ignore[misc]

    @functions.signature({"types": [], "variadic": True})
    def _func_not_null(self, *values: Any) -> Any:
        """A table has empty cells where JSON has null."""
        return next((each for each in values if each not in (None, "")), None)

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
        for name in named(self._compiled.parsed, "function_expression"):
            if name not in known:
                raise place.error(f"There is no function {name!r}.{suggestion(name, known)}")
        self._fields = set(named(self._compiled.parsed, "field"))

    def __call__(self, record: Any) -> Any:
        """A top-level field is also found in another case or spacing, as headers of tables are."""
        if isinstance(record, dict) and not self._fields <= record.keys():
            spelt = {folded(key): value for key, value in record.items()}
            record = {x: spelt[folded(x)] for x in self._fields if folded(x) in spelt} | record
        try:
            return Interpreter(_OPTIONS).visit(self._compiled.parsed, record)
        except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            raise InvalidArgumentException(f"`{self.text}` failed: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """The library lets Python's own errors through, where it has not checked a value."""
    advice = "Convert with `to_number(…)` or `to_string(…)`."
    if isinstance(error, JMESPathTypeError):
        wants_number = any("number" in each for each in error.expected_types)
        return f"{error}. {advice}" if wants_number else str(error)
    if isinstance(error, TypeError | AttributeError):
        return f"A function got values of types that do not go together. {advice}"
    if isinstance(error, RecursionError):
        return "It is nested too deeply."
    return "A number is too large." if isinstance(error, ArithmeticError) else str(error)
