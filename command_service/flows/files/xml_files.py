"""XML: the whole file, or each element at a path. Entities are refused, never expanded."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat
from xml.sax.saxutils import escape

from command_service.flows.files.text import (
    PIECE,
    RECORD_CHARACTERS,
    TOO_LARGE,
    Row,
    Unreadable,
    names_in,
    pieces_of,
    require_one_record,
)
from treering.model.values import alternatives

_Path = tuple[str, ...]

_DEEPEST = 200
_MOST_NAMES = 30
_ENTITY = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)([^\s&;]+);")


def read_xml(
    file: IO[bytes], encoding: str | None, path: _Path = (), list_elements: Sequence[str] = ()
) -> Iterator[Row]:
    """Without an encoding, the file's own declaration counts."""
    pieces = (
        (text.encode() for _, text in pieces_of(file, encoding))
        if encoding
        else iter(partial(file.read, PIECE), b"")
    )
    given = encoding and "utf-8"
    parser, guard = expat.ParserCreate(given), _EntityGuard(given)
    records = _Records(parser, path, [names_in(each) for each in list_elements])
    size = 0
    try:
        for piece in pieces:
            guard.check(piece, records.has_begun)
            parser.Parse(piece)
            # The parser keeps a tag or a comment until it has seen its end.
            if (size := size + len(piece)) - parser.CurrentByteIndex > 2 * RECORD_CHARACTERS:
                raise Unreadable(TOO_LARGE, parser.CurrentLineNumber)
            yield from records.take()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        problem = f"This is not well-formed XML, or not in the `encoding` that is set: {cause}."
        raise Unreadable(problem, error.lineno) from None
    except (LookupError, ValueError):
        raise Unreadable("Its encoding is unknown; set the option `encoding`.", 1) from None
    yield from records.take()
    records.require_path()


class _EntityGuard:
    """A parser of its own, which sees tags as they are written. Where a file names a DTD, the
    other one would drop unknown entities from attributes without a word."""

    def __init__(self, encoding: str | None) -> None:
        self._has_doctype = False
        self._parser = parser = expat.ParserCreate(encoding)
        parser.StartDoctypeDeclHandler = self._note_doctype
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse
        parser.CharacterDataHandler = parser.CommentHandler = lambda _: None
        parser.ProcessingInstructionHandler = lambda *_: None
        parser.DefaultHandler = self._check_markup

    def check(self, piece: bytes, is_past_prolog: bool) -> None:
        if self._has_doctype or not is_past_prolog:
            self._parser.Parse(piece)

    def _note_doctype(self, *_: object) -> None:
        self._has_doctype = True

    def _check_markup(self, markup: str) -> None:
        if found := _ENTITY.search(markup):
            self._refuse(found[1])

    def _refuse(self, name: str, *_: object) -> NoReturn:
        problem = f"Entities such as {name!r:.80} are never expanded; write their text instead."
        raise Unreadable(problem, self._parser.CurrentLineNumber)


class _Records:
    """Builds one record at a time of what the parser finds."""

    def __init__(self, parser: expat.XMLParserType, path: _Path, lists: list[_Path]) -> None:
        self.has_begun = False
        self._parser = parser
        self._path = path
        self._lists = lists
        self._depth = len(path) or 1
        self._open: list[str] = []
        self._rows: list[Row] = []
        # How many names of the path were found, and which others stand where the next should.
        self._reached = 0
        self._others: dict[str, None] = {}
        # Of the record in progress.
        self._builder: TreeBuilder | None = None
        self._line = self._size = 0
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text

    def take(self) -> list[Row]:
        rows, self._rows = self._rows, []
        return rows

    def require_path(self) -> None:
        """An empty element in the place of the records' parent is a feed without records."""
        lacking = self._path[self._reached :]
        if lacking and (self._others or len(lacking) > 1):
            problem = f"It has no element {lacking[0]!r} where the `recordPath` expects one."
            raise Unreadable(problem + alternatives(lacking[0], self._others))

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self.has_begun = True
        self._open.append(name)
        if len(self._open) > _DEEPEST:
            problem = f"Elements may be nested {_DEEPEST} deep at most."
            raise Unreadable(problem, self._parser.CurrentLineNumber)
        if len(self._open) <= self._depth and self._is_record(name):
            self._builder, self._size = TreeBuilder(), 0
            self._line = self._parser.CurrentLineNumber if self._path else 0
        if builder := self._room_for(len(name) + 3 + sum(map(len, attributes.values()))):
            builder.start(name, attributes)

    def _is_record(self, name: str) -> bool:
        here = tuple(self._open)
        if here == self._path[: len(here)]:
            if len(here) > self._reached:
                self._reached, self._others = len(here), {}
        elif here[:-1] == self._path[: self._reached] and len(self._others) < _MOST_NAMES:
            self._others[name] = None
        return here == self._path or not self._path

    def _text(self, text: str) -> None:
        if builder := self._room_for(len(text)):
            builder.data(text)

    def _end(self, name: str) -> None:
        if builder := self._room_for(0):
            builder.end(name)
        if self._builder and len(self._open) == self._depth:
            if builder:
                value = _value(builder.close(), tuple(self._open), self._lists)
                self._rows.append(Row(self._line, value if self._path else {name: value}))
            else:
                self._rows.append(Row(self._line, error=TOO_LARGE))
            self._builder = None
        self._open.pop()

    def _room_for(self, characters: int) -> TreeBuilder | None:
        self._size += characters
        if not self._path:
            require_one_record(self._size)
        return self._builder if self._size <= RECORD_CHARACTERS else None


def _value(element: Element, path: _Path, lists: list[_Path]) -> Any:
    if _is_nil(element):
        return None
    value: dict[str, Any] = {f"@{name}": text for name, text in element.attrib.items()}
    text = element.text or ""
    if len(element) and any(x and x.strip() for x in (text, *(each.tail for each in element))):
        # Elements within a sentence stay there, as markup.
        text = escape(text) + "".join(tostring(each, "unicode") for each in element)
    else:
        by_name: dict[str, list[Any]] = {}
        for each in element:
            by_name.setdefault(each.tag, []).append(_value(each, (*path, each.tag), lists))
        for name, items in by_name.items():
            is_list = len(items) > 1 or any((*path, name)[-len(x) :] == x for x in lists)
            value[name] = items if is_list else items[0]
    if not (text := text.strip()):
        return value or None
    return value | {"#text": text} if value else text


def _is_nil(element: Element) -> bool:
    """As in `<price xsi:nil="true"/>`, under any prefix."""
    said = [(k.partition(":")[2], v) for k, v in element.items() if not k.startswith("xmlns")]
    return said in ([("nil", "true")], [("nil", "1")]) and not (len(element) or element.text)
