"""YAML files as plain JSON-like values."""

from __future__ import annotations

from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from treering import limits
from treering.errors import ConfigurationError

# A long text counts as one value, however often an alias repeats it.
_MOST_CHARACTERS = 50_000_000


class _BoundedConstructor(SafeConstructor):
    """Aliases can make a short file expand without end, and merge keys do so in the parser. So a
    document is measured while each alias is still a pointer."""

    def construct_document(self, node: Node) -> Any:
        _measure(node, {})
        return super().construct_document(node)


def _measure(node: Node, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """How many values and characters it expands to."""
    if isinstance(node, ScalarNode):
        return 1, len(node.value)
    if id(node) not in known:
        values, characters = 1, 0
        is_map = isinstance(node, MappingNode)
        for each in chain.from_iterable(node.value) if is_map else node.value:
            size = _measure(each, known)
            values, characters = values + size[0], characters + size[1]
        # A plain key is no value.
        values -= len(node.value) if is_map else 0
        if values > limits.YAML_VALUES:
            raise ConfigurationError(f"It expands to more than {limits.YAML_VALUES:,} values.")
        if characters > _MOST_CHARACTERS:
            raise ConfigurationError(f"It expands to more than {_MOST_CHARACTERS:,} characters.")
        known[id(node)] = values, characters
    return known[id(node)]


def read_yaml(path: Path) -> Any:
    """As YAML 1.2, where `no` is text, such as Norwegian, and a repeated key is an error."""
    try:
        text = path.read_text("utf-8-sig")
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _BoundedConstructor
        filled = list(islice((each for each in yaml.load_all(text) if each is not None), 2))
        if len(filled) > 1:
            raise ConfigurationError("It holds several YAML documents; keep one.")
        return _plain(filled[0] if filled else None)
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(f"{path}, line {line}: This is not UTF-8; save it so.") from None
    except MarkedYAMLError as error:
        line, cause = _fault(error, text.split("\n"))
        raise ConfigurationError(f"{path}, line {line}: This is not valid YAML: {cause}.") from None
    # The parser raises the others for a value that does not fit its tag, or an odd key or version.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = " ".join(str(error).split())
        raise ConfigurationError(f"{path}: This is not valid YAML: {cause}.") from None
    except RecursionError:
        raise ConfigurationError(f"{path}: It is nested too deeply.") from None
    except ConfigurationError as error:
        raise error.at(str(path)) from None


def _fault(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line and the cause. Of characters that nobody can see, the parser says little."""
    indexes = [mark.line for mark in (error.problem_mark, error.context_mark) if mark] or [0]
    # After a key, a no-break space only confuses the parser in the line that follows.
    for index in (*indexes, indexes[0] - 1):
        line = "".join(lines[index : index + 1])
        if line.lstrip(" ").startswith("\t"):
            return index + 1, "it is indented with a tab; use spaces"
        if "\xa0" in line:
            return index + 1, "it holds a no-break space; use a plain one"
    return indexes[0] + 1, ", ".join(filter(None, [error.context, error.problem]))[:300]


def _plain(value: Any) -> Any:
    """Keys become text, and so do dates, which YAML would otherwise read as objects."""
    if isinstance(value, dict):
        return {_plain(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        # JSON writes an emoji as two escapes, which the parser leaves apart.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return value.isoformat() if isinstance(value, date) else value
