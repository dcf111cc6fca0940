"""From files to documents in staging."""

from __future__ import annotations

import io
import re
import unicodedata
import uuid
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, Annotated, Any, Literal
from urllib.parse import quote

from msgspec import Meta, field

from command_service.flows.documents.loads import Load, as_metadata
from command_service.flows.documents.nodes import STAGING
from command_service.flows.files.csv_files import read_csv
from command_service.flows.files.formats import EXTENSIONS, FORMATS_WITH
from command_service.flows.files.json_files import read_json, read_json_lines, read_json_records
from command_service.flows.files.tables import Layout
from command_service.flows.files.text import Row, Unreadable, names_in, whole_text
from command_service.flows.files.workbooks import read_workbook
from command_service.flows.files.xml_files import read_xml
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.step import BatchWork, KeyedOptions, Step, Surroundings
from treering.errors import InvalidArgumentException, TreeringError
from treering.flows import Content, Context, Query, envelope
from treering.model.values import printable, storable

_STRAY = (
    "No step takes a file with this extension, so it is not loaded and nothing is retired. "
    "Rename it, or leave it out with `inputFilePath`."
)
_REPLACEMENT = re.compile(r"(.+?),'([^']*)'(?:,|\Z)")


class IngestionOptions(KeyedOptions, frozen=True, kw_only=True):
    source_format: Literal["csv", "json", "jsonl", "xml", "text", "excel", "xlsx"]
    # Chooses among the files that the client has sent.
    input_file_path: str = ""
    encoding: str | None = None
    separator: Annotated[str, Meta(pattern=r'\A([^"\r\n]|\\t)\Z')] | None = None
    header_line: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    footer_rows: Annotated[int, Meta(ge=0, le=100)] | None = None
    columns: Sequence[str] = ()
    sheet: str | Annotated[int, Meta(ge=1)] | None = None
    record_path: str | None = None
    list_elements: Sequence[Annotated[str, Meta(min_length=1)]] = ()
    output_uri_prefix: str | None = field(default=None, name="outputURIPrefix")
    output_uri_replacement: str = field(default="", name="outputURIReplacement")
    source_name: str = ""
    key: str | list[str] = ""
    on_missing: Literal["keep", "disable", "remove"] = "keep"
    max_missing_share: Annotated[float, Meta(ge=0, le=1)] = 0.1


class IngestionStep(Step):
    options_type = IngestionOptions
    options: IngestionOptions
    default_source = default_target = STAGING

    def set_up(self) -> None:
        options = self.options
        # Whether a failed row might be any of the stored records.
        self.has_unidentified = False
        # Files that no step takes, if this is the step that reports them.
        self.stray_files: Sequence[str] = ()
        self._key = [options.key] if isinstance(options.key, str) else options.key
        self._key = [each for each in self._key if each]
        self._format = options.source_format.replace("xlsx", "excel")
        is_split = self._format in FORMATS_WITH["recordPath"] and options.record_path is not None
        self._has_rows = is_split or self._format in ("csv", "excel", "jsonl")
        if is_split and self._format == "xml" and not names_in(options.record_path or ""):
            raise (self.place / "recordPath").error("Name the elements, as in `catalog.product`.")
        if options.on_missing != "keep" and self._has_rows and not self._key:
            raise (self.place / "onMissing").error("It needs a `key` to tell records apart.")
        try:
            io.TextIOWrapper(io.BytesIO(), options.encoding or "utf-8")
        except (LookupError, ValueError):
            raise (self.place / "encoding").error(f"{options.encoding!r} is unknown.") from None
        self._replacements = self._parse_replacements(options.output_uri_replacement)

    def idle_options(self) -> Iterator[tuple[str, str]]:
        yield from super().idle_options()
        for key, formats in FORMATS_WITH.items():
            if self._format not in formats:
                yield key, f"It is for the `sourceFormat` {' or '.join(formats)}."
        for key in (
            "sourceDatabase",
            "sourceQuery",
            "sourceQueryLimit",
            "constrainSourceQueryToJob",
        ):
            yield key, "An ingestion step reads files."
        if self.options.on_missing == "keep":
            yield "maxMissingShare", "It needs `onMissing: disable` or `remove`."
        if self._format not in ("json", "jsonl") and not self.configured.has_extensions:
            yield "overwrite", "It is for steps that write entities, such as a mapping step."
        if not self.on_duplicate:
            yield "onDuplicate", "It needs a `key`."

    @property
    def on_duplicate(self) -> str | None:
        has_random_uris = self._has_rows and not self._key and not self.configured.has_extensions
        return None if has_random_uris else self.options.on_duplicate

    def _parse_replacements(self, text: str) -> list[tuple[re.Pattern[str], str]]:
        place = self.place / "outputURIReplacement"
        if text and self.options.output_uri_prefix is not None:
            raise place.error("Set either this or `outputURIPrefix`.")
        if _REPLACEMENT.sub("", text):
            raise place.error("Expected pairs such as `^/incoming,'/orders'`.")
        try:
            pairs = [(re.compile(old), new) for old, new in _REPLACEMENT.findall(text)]
            for pattern, new in pairs:
                pattern.sub(new, "")
        except (re.error, IndexError) as error:
            raise place.error(f"This is no valid replacement: {error}.") from None
        return pairs

    # Files

    def looks_at(self, name: str) -> bool:
        path = self.options.input_file_path.strip("/")
        return not path or any(fnmatchcase(f"/{name}/", f"*/{path}/{x}") for x in ("", "*"))

    def can_read(self, name: str, is_alone: bool) -> bool:
        """By extension, though a file that comes alone only needs no other format's."""
        extension = PurePosixPath(name).suffix.lower()
        known = {each for extensions in EXTENSIONS.values() for each in extensions} - {".txt"}
        is_own = extension in EXTENSIONS[self._format]
        return is_own or (is_alone and extension not in known)

    def choose_files(self, names: Sequence[str]) -> list[int]:
        return [
            number
            for number, name in enumerate(names)
            if self.looks_at(name) and self.can_read(name, is_alone=len(names) == 1)
        ]

    def require_files(self, names: Sequence[str]) -> None:
        if not self.choose_files(names):
            path = self.options.input_file_path
            raise InvalidArgumentException(
                f"Step {self.configured.number} needs a file that ends in "
                + " or ".join(EXTENSIONS[self._format])
                + (f" and fits its `inputFilePath`, {path!r}." if path else ".")
            )

    def _rows(self, file: IO[bytes]) -> Iterator[Row]:
        options, encoding = self.options, self.options.encoding or "utf-8"
        layout = Layout(options.header_line, options.footer_rows, [*self._key, *options.columns])
        path = names_in(options.record_path or "")
        match self._format:
            case "csv":
                separator = options.separator and options.separator.replace("\\t", "\t")
                return read_csv(file, encoding, separator, layout)
            case "excel":
                return read_workbook(file, options.sheet, layout)
            case "json" if self._has_rows:
                return read_json_records(file, encoding, path)
            case "json":
                return read_json(file, encoding)
            case "jsonl":
                return read_json_lines(file, encoding)
            case "xml":
                return read_xml(file, options.encoding, path, options.list_elements)
        return iter([Row(0, whole_text(file, encoding))])

    def collect(self, around: Surroundings, collector: Collector) -> None:
        names = around.scratch.file_names()
        for name in self.stray_files:
            collector.add(Item("", file=name, error=_STRAY))
        taken: set[str] = set()
        for number in self.choose_files(names):
            name = names[number]
            if name in taken and not (self._key or self._has_rows) and self.on_duplicate == "fail":
                problem = "An earlier file has the same name. Send the folders that hold them."
                self._add(around, collector, name, Row(0, error=problem))
                continue
            taken.add(name)
            try:
                # Read twice, so that a file that turns out to be unreadable loads nothing.
                for _ in self._rows(around.scratch.open_file(number)):
                    collector.check()
            except Unreadable as problem:
                self._add(around, collector, name, Row(problem.line, error=str(problem)))
                continue
            for row in self._rows(around.scratch.open_file(number)):
                self._add(around, collector, name, row)

    def _add(self, around: Surroundings, collector: Collector, name: str, row: Row) -> None:
        error = row.error
        if not error:
            try:
                uri, record = self._uri(name, row.record), storable(row.record)
                number = collector.add(Item(uri, file=name, line=row.line, record=record))
                collector.index(uri, number, (name, row.line))
                return
            except TreeringError as refusal:
                error = refusal.message
        if self.options.on_missing != "keep" and not self.has_unidentified:
            guesses = self._possible_uris(name, row)
            for uri in guesses:
                collector.index(uri, 0, (name, row.line))
            queries = [Query(metadata=self._provenance(each)) for each in guesses]
            is_named_by_file = not self._key
            if not is_named_by_file and not any(around.target.find_each(queries)):
                self.has_unidentified = True
                error += " No missing record is retired, as it is unknown which one failed here."
        collector.add(Item("", file=name, line=row.line, error=printable(error)))

    # URIs

    def _uri(self, file_name: str, record: Any) -> str:
        path = PurePosixPath("/", file_name)
        if self._key:
            name = "/".join(quote(_key_part(record, each), safe="") for each in self._key) + ".json"
        else:
            name = f"{uuid.uuid4()}.json" if self._has_rows else file_name
        if not self._replacements:
            prefix = self.options.output_uri_prefix
            return (f"/{self.configured.name}/" if prefix is None else prefix) + name
        is_whole_file = not (self._key or self._has_rows)
        uri = str(path if is_whole_file else path.parent)
        for pattern, new in self._replacements:
            uri = pattern.sub(new, uri)
        return uri if is_whole_file else f"{uri.rstrip('/')}/{name}"

    def _possible_uris(self, file_name: str, row: Row) -> list[str]:
        uris = []
        for record in row.guesses or [row.record]:
            try:
                uris.append(self._uri(file_name, record))
            except TreeringError:
                continue
        return uris

    def _provenance(self, uri: str) -> dict[str, Any]:
        return as_metadata([Load(self.full_name, uri)])

    # Batches

    def read(self, around: Surroundings, items: Sequence[Item]) -> list[Content]:
        def context(uri: str) -> Context:
            return Context(
                metadata=self._provenance(uri) if self._key or not self._has_rows else {}
            )

        return [Content(x.uri, x.record, context(x.uri), item=x.number) for x in items]

    def run(self, work: BatchWork) -> list[Content]:
        def wrap(content: Content) -> list[Content]:
            name = self.options.source_name
            value = envelope(content.value, {"sources": [{"name": name}]} if name else {})
            return [Content(content.uri, value, content.context, content.delete)]

        return self.without_superseded(work, work.each(wrap))


def _key_part(record: Any, name: str) -> str:
    """The name may be a path, such as `order.@id`."""
    if isinstance(record, list):
        raise InvalidArgumentException(
            "This is a JSON array, which is not split unless the step has `recordPath: $`."
        )
    value = record
    for part in [name] if isinstance(record, dict) and name in record else name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    if isinstance(value, dict) and "#text" in value:
        # An XML element that has attributes too.
        value = value["#text"]
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise InvalidArgumentException(f"The record has no value for its key {name!r}.")
    return unicodedata.normalize("NFC", str(storable(value)).strip())
