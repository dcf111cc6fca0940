"""YAML files as plain JSON-like values."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from treering.errors import ConfigurationError

# Aliases can make a short file expand without end.
_MOST_VALUES = 1_000_000


def read_yaml(path: Path) -> Any:
    """As YAML 1.2, where `no` is text, such as Norwegian, and a repeated key is an error."""
    try:
        text = path.read_text("utf-8-sig")
        documents = list(YAML(typ="safe", pure=True).load_all(text))
        filled = [each for each in documents if each is not None]
        if len(filled) > 1:
            raise ConfigurationError("It holds several YAML documents; keep one.")
        return _plain(filled[0] if filled else None, [_MOST_VALUES])
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(f"{path}, line {line}: This is not UTF-8; save it so.") from None
    except MarkedYAMLError as error:
        line, cause = _fault(error, text.split("\n"))
        raise ConfigurationError(f"{path}, line {line}: This is not valid YAML: {cause}.") from None
    except (YAMLError, ValueError) as error:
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


def _plain(value: Any, budget: list[int]) -> Any:
    """Keys become text, and so do dates, which YAML would otherwise read as objects."""
    budget[0] -= 1
    if budget[0] < 0:
        raise ConfigurationError(f"It expands to more than {_MOST_VALUES:,} values.")
    if isinstance(value, dict):
        return {_plain(str(key), budget): _plain(item, budget) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, budget) for item in value]
    if isinstance(value, str):
        # JSON writes an emoji as two escapes, which the parser leaves apart.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return value.isoformat() if isinstance(value, date) else value
