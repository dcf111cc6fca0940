"""From a file's values to settings, with errors that name the file and key."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect

from treering.errors import ConfigurationError
from treering.model.durations import DURATION, parse_duration
from treering.model.record import Record
from treering.model.values import alternatives

T = TypeVar("T")

Duration = Annotated[str, Meta(description=DURATION)]
# For one call of users' code. None means that it may take any time.
Timeout = Duration | None
DEFAULT_TIMEOUT = "60s"


class Settings(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


@dataclass(frozen=True)
class Place:
    """A key in a file."""

    file: Path
    keys: tuple[str, ...] = ()

    def __truediv__(self, key: str) -> Place:
        return Place(self.file, (*self.keys, key))

    def __str__(self) -> str:
        return f"{self.file}: {'.'.join(self.keys)}" if self.keys else str(self.file)

    def error(self, message: str) -> ConfigurationError:
        return ConfigurationError(f"{self}: {message}")

    def files(
        self,
        named: list[str] | str,
        *suffixes: str,
        wanted: Callable[[Path, Path], bool] = lambda _file, _folder: True,
    ) -> Iterator[Path]:
        """The named files, and the wanted ones that lie anywhere in the named folders."""
        for entry in [named] if isinstance(named, str) else named:
            path = self.file.parent / entry
            if not path.exists():
                raise self.error(f"{path} does not exist.")
            if not path.is_dir():
                yield path
                continue
            for file in sorted(path.rglob("*")):
                is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
                if file.suffix.lower() in suffixes and not is_hidden and wanted(file, path):
                    yield file

    def read(self, value: Any, expected: type[T]) -> T:
        """A key without a value counts as absent, unless it is a `Timeout`."""
        if isinstance(expected, type) and issubclass(expected, Settings):
            value = {} if value is None else value
            if not isinstance(value, dict):
                raise self.error(f"Expected a map, but found {value!r:.80}.")
            known = expected.__struct_encode_fields__
            for key in value:
                if key not in known:
                    raise (self / key).error(f"This key is unknown.{alternatives(key, known)}")
            value = {
                key: item
                for key, item in value.items()
                if item is not None or (key == "timeout" and _may_be_endless(expected))
            }
        try:
            return msgspec.convert(value, expected)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            problem = _in_words(expected, path, value) or problem
            raise (self / path.rstrip("`") if path else self).error(f"{problem}.") from None

    def duration(self, text: str) -> timedelta:
        if (duration := parse_duration(text)) is None:
            raise self.error(f"Expected {DURATION}, but found {text!r:.80}.")
        return duration

    def timeout(self, text: str | None) -> float | None:
        """In seconds."""
        if text is not None and not self.duration(text):
            raise self.error("It must be longer than zero. For no timeout, give null.")
        return None if text is None else self.duration(text).total_seconds()


def _may_be_endless(settings: type[Settings]) -> bool:
    return any(x.name == "timeout" and x.type == Timeout for x in msgspec.structs.fields(settings))


def _in_words(expected: Any, path: str, value: Any) -> str | None:
    """For choices and described types, of which msgspec's own message leaves out what is allowed.

    Only these quote the value: any other may be a secret.
    """
    kind = inspect.type_info(expected)
    for key in re.findall(r"\w+", path):
        if isinstance(kind, inspect.ListType) and isinstance(value, list):
            kind, value = kind.item_type, value[int(key)]
        elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
            kind, value = next(x.type for x in kind.fields if x.encode_name == key), value[key]
        else:
            return None
        if isinstance(kind, inspect.UnionType):
            kind = next(x for x in kind.types if not isinstance(x, inspect.NoneType))
    match kind:
        case inspect.LiteralType():
            wanted = f"one of {', '.join(map(repr, kind.values))}"
        case inspect.EnumType():
            wanted = f"one of {', '.join(repr(each.value) for each in kind.cls)}"
        case inspect.Metadata(extra_json_schema={"description": description}):
            wanted = description
        case _:
            return None
    return f"Expected {wanted}, but found {value!r:.80}"
