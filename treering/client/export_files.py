"""An export on the caller's disk: one file, or a folder as Neos has it."""

from __future__ import annotations

import hashlib
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import FileIO
from os import fsync
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec

from treering._wire.export_format import (
    ASSETS_FOLDER,
    EVENTS_FILE,
    NOTE,
    SITES_FILE,
    VARIANTS_FOLDER,
    Note,
)
from treering.client.waiting import BLOCKING, Waiting
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.limits import MIB

_FILE_NAME = re.compile(r"[\w-]{1,200}", re.ASCII)


def files_beside_events(folder: Path) -> dict[str, bytes]:
    """By their paths in the folder."""
    if not (folder / EVENTS_FILE).exists():
        raise InvalidArgumentException(f"This folder has no {EVENTS_FILE}, so it is no export.")
    paths = [each for each in folder.iterdir() if each.name == SITES_FILE]
    for inner in (folder / ASSETS_FOLDER, folder / VARIANTS_FOLDER):
        if inner.exists():
            # Not `glob`, which takes a folder that it may not read for an empty one.
            paths += sorted(filter(_is_description, inner.iterdir()))
    files = {}
    for path in paths:
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        if path.stat().st_size > MIB:
            raise LimitExceeded(f"{name}: A file beside {EVENTS_FILE} may have 1 MiB at most.")
        files[name] = path.read_bytes()
    return files


def _is_description(path: Path) -> bool:
    """File managers and archivers leave hidden files."""
    return path.suffix.lower() == ".json" and not path.name.startswith(".")


def write_file(pieces: Iterable[bytes], path: Path, waiting: Waiting = BLOCKING) -> None:
    if path.exists() and not path.is_file():
        # A pipe or device, which a file must not take the place of.
        with waiting.on_disk(FileIO, path, "w") as stream:
            for piece in pieces:
                while piece:
                    piece = piece[waiting.on_disk(stream.write, piece) :]
    else:
        with _spooled(pieces, path.resolve().parent, waiting) as spool:
            waiting.on_disk(_replace, path.resolve(), spool)


def write_folder(pieces: Iterable[bytes], folder: Path, waiting: Waiting = BLOCKING) -> None:
    for name in (EVENTS_FILE, SITES_FILE, ASSETS_FOLDER, VARIANTS_FOLDER):
        if (folder / name).exists():
            raise InvalidArgumentException(f"{folder / name} exists already. Name a new folder.")
    with _spooled(pieces, folder if folder.exists() else folder.parent, waiting) as spool:
        waiting.on_disk(_fill, folder, spool)


def _fill(folder: Path, events: IO[bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for line in events:
        metadata = msgspec.json.decode(line)["metadata"] or {}
        for name, record in _described(msgspec.convert(metadata.get(NOTE, {}), Note)):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
    # Last, because a folder without it is never taken for an export.
    _replace(folder / EVENTS_FILE, events)


def _described(note: Note) -> Iterator[tuple[str, object]]:
    if note.sites:
        yield SITES_FILE, note.sites
    for folder, records in ((ASSETS_FOLDER, note.assets), (VARIANTS_FOLDER, note.variants)):
        for record in records:
            # An id may be any text, such as `../x`.
            id_ = record.identifier
            name = id_ if _FILE_NAME.fullmatch(id_) else hashlib.sha256(id_.encode()).hexdigest()
            yield f"{folder}/{name}.json", record


@contextmanager
def _spooled(pieces: Iterable[bytes], folder: Path, waiting: Waiting) -> Iterator[IO[bytes]]:
    """In a file without a name, of which even a killed process leaves nothing behind."""
    if not folder.is_dir():
        raise InvalidArgumentException(f"There is no folder {folder}.")
    with TemporaryFile(dir=folder) as spool:
        for piece in pieces:
            waiting.on_disk(spool.write, piece)
        spool.seek(0)
        yield spool


def _replace(path: Path, content: IO[bytes]) -> None:
    part = path.with_name(f".treering-{secrets.token_hex(8)}.part")
    try:
        with part.open("xb") as file:
            if path.exists():
                shutil.copymode(path, part)
            content.seek(0)
            shutil.copyfileobj(content, file)
            file.flush()
            fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
