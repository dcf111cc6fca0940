"""The part of jobs in an erasure: their reports, and the files of those that have not ended."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, TypeVar

import msgspec
from msgspec.structs import replace

from command_service.flows.jobs.store import JobState, JobStore
from command_service.log.event_log import schema_of
from treering._server.erasure.erased import Erased, Mend, executing
from treering._server.erasure.texts import Weight
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, fetched_in_parts
from treering.errors import JobNotFound
from treering.flows import BatchRecord, Difference, ItemError, Job, document_id
from treering.limits import MIB
from treering.model.erasure import ERASED

R = TypeVar("R", ItemError, BatchRecord, Difference)

_SQL = Statements(__package__, "erasing.sql")
_KINDS: dict[str, Any] = {each.__name__: each for each in (ItemError, BatchRecord, Difference)}
# So that a text is found where a file is cut into pieces.
_OVERLAP = 4096
# Unpacked. One that is larger counts as holding the value.
_LARGEST_WORKBOOK = 1024 * MIB


def interrupt_running_job(connection: Connection, repository: str) -> None:
    """Under the lock. Its batch may have read the values, and is now read again."""
    connection.execute(_SQL("interrupt", schema_of(repository)))


# Files


def job_files(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """A file cannot be edited, so it goes, and its job is canceled."""
    store, schema = JobStore(connection, erased.repository), schema_of(erased.repository)

    def drop(job_id: str) -> None:
        # An upload may have no job.
        with suppress(JobNotFound):
            store.cancel(job_id)
        store.run("drop_scratch", job=job_id)

    def is_telling(text: str) -> bool:
        return erased.texts.weight_in(text) is Weight.TELLING

    jobs = connection.execute(_SQL("with_scratch", schema)).fetchall() if erased.nodes else ()
    for job_id, names, is_open in jobs:
        with connection.transaction():
            rows = fetched_in_parts(connection, _SQL("scratch", schema), {"job": job_id})
            holds = is_telling(names) or any(is_telling(body) for (body,) in rows)
        for number, pieces in connection.execute(_SQL("files", schema), [job_id]).fetchall():
            with tempfile.TemporaryFile() as file:
                for piece in () if holds else pieces:
                    file.writelines(
                        x for (x,) in store.run("piece", job=job_id, file=number, piece=piece)
                    )
                holds = holds or _holds(file, is_telling)
        if holds:
            notice = f"The job {job_id} is canceled, because its input holds an erased value."
            yield Mend(partial(drop, job_id), notice if is_open else "")


def _holds(file: IO[bytes], is_telling: Callable[[str], bool]) -> bool:
    if not zipfile.is_zipfile(file):
        file.seek(0)
        return any(map(is_telling, _readings(file)))
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(each.file_size for each in archive.infolist()) > _LARGEST_WORKBOOK:
                return True
            members = map(archive.open, archive.infolist())
            return any(is_telling(text) for each in members for text in _readings(each))
    except Exception:
        # What cannot be unpacked cannot be loaded either.
        return True


def _readings(file: IO[bytes]) -> Iterator[str]:
    """Piece by piece, in each encoding that it may have."""
    rest = b""
    while piece := file.read(MIB):
        data = rest + piece
        rest = data[-_OVERLAP:]
        encodings = ["utf-16-le", "utf-16-be"] if b"\0" in data else ["utf-8", "cp1252"]
        yield from {data.decode(each, errors="replace") for each in encodings}


# Reports


def job_reports(connection: Connection, erased: Erased) -> Iterator[Mend]:
    store, schema, after = JobStore(connection, erased.repository), schema_of(erased.repository), 0
    has_documents = any(each.startswith("doc-") for each in erased.nodes)

    def rewrite(job_id: str) -> None:
        with connection.transaction(), suppress(JobNotFound):
            store.save(_state_without(store.get(job_id, lock=True).state, erased))

    while jobs := connection.execute(_SQL("next_jobs", schema), [after]).fetchall():
        after = jobs[-1][0]
        for _, job_id, names, text in jobs:
            state = msgspec.json.decode(text, type=JobState)
            if _state_without(state, erased) != state:
                yield Mend(partial(rewrite, job_id))
            if state.job.time_ended and (left := erased.scrubbed_json(names)) != names:
                yield executing(connection, _SQL("rename_files", schema), left, job_id)
            if has_documents or erased.author:
                yield from _records(connection, schema, job_id, erased)


def _records(connection: Connection, schema: str, job_id: str, erased: Erased) -> Iterator[Mend]:
    last, rewrite = {"job": job_id, "kind": "", "number": 0}, _SQL("rewrite_record", schema)
    while rows := connection.execute(_SQL("next_records", schema), last).fetchall():
        for kind, number, body in rows:
            record = msgspec.json.decode(body, type=_KINDS[kind])
            if (left := _record_without(record, erased)) != record:
                yield executing(connection, rewrite, as_json(left), job_id, kind, number)
        last |= {"kind": kind, "number": number}


def _state_without(state: JobState, erased: Erased) -> JobState:
    caller = state.caller and replace(
        state.caller,
        author=erased.author_as_left(state.caller.author),
        token_name=erased.author_as_left(state.caller.token_name),
    )
    options = erased.scrubbed(state.options) if state.job.time_ended else state.options
    return replace(state, job=_job_without(state.job, erased), caller=caller, options=options)


def _job_without(job: Job, erased: Erased) -> Job:
    responses = tuple(
        replace(
            each,
            errors=tuple(_record_without(x, erased) for x in each.errors),
            differences=tuple(_record_without(x, erased) for x in each.differences),
        )
        for each in job.step_responses
    )
    preview = job.preview and replace(
        job.preview,
        **{
            kind: replace(tally, sample=tuple(_text(x, erased) for x in tally.sample))
            for kind, tally in msgspec.structs.asdict(job.preview).items()
        },
    )
    user = erased.author_as_left(job.user)
    return replace(job, user=user, step_responses=responses, preview=preview)


def _record_without(record: R, erased: Erased) -> R:
    if isinstance(record, BatchRecord):
        uris = tuple(_text(each, erased) for each in record.uris)
        is_about_node = any(document_id(each) in erased.nodes for each in record.uris)
        return replace(record, uris=uris, error=_text(record.error, erased, is_about_node))
    node, uri = erased.nodes.get(document_id(record.uri)), _text(record.uri, erased)
    if isinstance(record, ItemError):
        # It may quote a value that was refused, and so never stored.
        message = _text(record.message, erased, is_about_node=node is not None)
        return replace(record, uri=uri, file=_text(record.file, erased), message=message)
    values = [record.editors_value, record.source_value]
    is_lost = node is not None and record.property in node.names
    editors, source = [ERASED, ERASED] if is_lost else erased.scrubbed(values)
    return replace(record, uri=uri, editors_value=editors, source_value=source)


def _text(text: str, erased: Erased, is_about_node: bool = False) -> str:
    return ERASED if text and (is_about_node or erased.is_quoted_in(text)) else text
