"""Which requests a job has made. Their ids begin with its own, after its depth if it has one.

A batch of 0.1 has no id, and is known by the job's stamp on the documents that it wrote.
"""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any

from command_service.flows.jobs.store import JobStore, batch_id
from command_service.going_back.past import HistoryWindow, Span
from command_service.log.event_log import schema_of
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering.errors import JobIsRunning, JobNotFound
from treering.model.queue import with_depth, without_depth

_SQL = Statements(__package__, "requests.sql")
_IN_REQUEST_ID = re.compile("^([0-9a-f-]{36})/")
# A job's times are the service's, and those of its events the database's.
_CLOCKS_APART = timedelta(minutes=10)


class JobRequests:
    def __init__(self, connection: Connection, repository: str, past: HistoryWindow) -> None:
        self._connection = connection
        self._schema = schema_of(repository)
        self._store = JobStore(connection, repository)
        self._past = past

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self._connection.execute(_SQL(statement, self._schema), parameters).fetchall()

    def of(self, job_id: str) -> list[Span]:
        state = self._store.get(job_id).state
        job, prefix = state.job, with_depth(f"{job_id}/", state.depth)
        if job.time_ended is None:
            raise JobIsRunning(f"The job {job_id} has not ended. Wait for it, or cancel it.")
        after = self._past.at(job.time_started - _CLOCKS_APART)
        until = self._past.at(job.time_ended + _CLOCKS_APART)
        named = dict(self._rows("requests_of_job", prefix=prefix, after=after, until=until))
        positions = list(named)
        if not any(batch_id(job_id, "") in each for each in named.values()):
            stamped = self._rows("events_stamped_by_job", job=job_id, after=after, until=until)
            positions += (position for (position,) in stamped)
        return self._past.spans(positions)

    def around(self, request: Span) -> tuple[str, list[Span]]:
        """The job that has made a request, with all of its requests. Or none, and only that one."""
        ((request_id,),) = self._rows("request_id_at", position=request.until)
        if request_id := without_depth(request_id):
            job_ids = _IN_REQUEST_ID.findall(request_id)
        else:
            job_ids = [id_ for (id_,) in self._rows("stamped_job", **request._asdict())]
        for job_id in job_ids:
            try:
                if request in (spans := self.of(job_id)):
                    return job_id, spans
            except (JobNotFound, JobIsRunning):
                # A stamp may have come with a copy or a publish. One batch is no job to undo.
                if request_id.startswith(batch_id(job_id, "")):
                    raise
        return "", [request]
