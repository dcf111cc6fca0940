"""Carries out a repository's erasures, one at a time, and takes over those of the dead."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import psycopg
from msgspec.structs import replace

from command_service.command_servicer import PROCESS_SCHEMA
from command_service.erasure.documents import Columns
from command_service.erasure.events import StoredEvents
from command_service.erasure.steps import Assignment, Erasure, Plan, Step
from command_service.flows.definitions.flow import Flow
from command_service.flows.jobs.erasing import interrupt_running_job
from command_service.going_back.past import past_schema
from command_service.log.event_log import EventLog, schema_of
from command_service.log.transaction import Transaction
from command_service.repository import Repository
from command_service.writing.requests import Request
from treering import limits
from treering._server.erasure.erased import Mend
from treering._server.graph.erasing import erase_versions
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.heartbeat import living_processes
from treering._server.postgres.schemas import migrate
from treering._server.postgres.statements import Statements, as_json
from treering._server.runtime.tasks import SupervisedTask
from treering.errors import Conflict, ServiceUnavailable, TreeringError
from treering.model.content_model import ContentModel
from treering.model.erasure import ErasureReport
from treering.model.events import Metadata
from treering.model.queue import with_depth

_SQL = Statements(__package__, "erasures.sql")


class Eraser:
    def __init__(
        self,
        repository: Repository,
        model: ContentModel,
        flows: Mapping[str, Flow],
        database: Database,
    ) -> None:
        self.repository = repository
        self.model = model
        self._columns = Columns(flows.values())
        self._database = database
        self._task = SupervisedTask(f"erasures {repository.id}", 0, self._run_next)

    def set_up(self, connection: Connection) -> None:
        migrate(connection, schema_of(self.repository.id), "command_service.erasure")

    def start(self) -> None:
        with self._database.borrow() as connection:
            self.set_up(connection)
        self._task.start()

    def stop(self) -> None:
        self._task.stop()

    def dry_run(self, assignment: Assignment) -> ErasureReport:
        name = self.repository.id
        with self._database.borrow() as connection:
            hand = _IdleHand(connection, name)
            return Erasure(name, self._columns, hand, assignment, ErasureReport()).carry_out(True)

    def accept(self, id_: str, assignment: Assignment) -> None:
        """From here on it is carried out, whatever becomes of the caller or this process."""
        texts = {"assignment": as_json(assignment), "report": as_json(ErasureReport())}
        with self._database.borrow() as connection:
            _run(connection, self.repository.id, "add", id=id_, **texts)
        self._task.alarm.ring()

    def progress(self, id_: str) -> tuple[ErasureReport, bool] | None:
        """And whether it has ended. None if it is unknown."""
        with self._database.borrow() as connection:
            row = _run(connection, self.repository.id, "find", id=id_).fetchone()
        return (msgspec.json.decode(row[0], type=ErasureReport), row[1]) if row else None

    def forget_old(self, connection: Connection) -> None:
        _run(connection, self.repository.id, "forget_old", lifetime=limits.REQUEST_ID_LIFETIME)

    def _run_next(self) -> None:
        with self._database.borrow() as connection:
            erasure = self._claim(connection)
            if erasure:
                erasure.carry_out()
        if not erasure:
            self._task.alarm.wait()

    def _claim(self, connection: Connection) -> Erasure | None:
        name, own_id = self.repository.id, self._database.process_id
        if not (waiting := _run(connection, name, "next").fetchone()):
            return None
        id_, owner, steps = waiting
        if owner not in (None, own_id) and owner in living_processes(connection, PROCESS_SCHEMA):
            return None
        row = _run(connection, name, "claim", id=id_, owner=own_id, steps=steps).fetchone()
        if row is None:
            return None
        claim = {"id": id_, "owner": own_id, "steps": row[2]}
        hand = _WritingHand(connection, self.repository, claim, self._task.stopping)
        assignment = msgspec.json.decode(row[0], type=Assignment)
        report = msgspec.json.decode(row[1], type=ErasureReport)
        return Erasure(name, self._columns, hand, assignment, report)


def _run(
    connection: Connection, repository: str, statement: str, **parameters: Any
) -> psycopg.Cursor[tuple[Any, ...]]:
    return connection.execute(_SQL(statement, schema_of(repository)), parameters)


class _IdleHand:
    def __init__(self, connection: Connection, repository: str) -> None:
        self.connection = connection
        self._repository = repository

    def take(self, plan: Plan) -> Step:
        head = EventLog(self.connection, self._repository).head_bookmark()
        return plan(StoredEvents(self.connection, self._repository), head)

    def mend(self, mend: Mend) -> None:
        pass


class _WritingHand:
    def __init__(
        self,
        connection: Connection,
        repository: Repository,
        claim: dict[str, Any],
        stopping: threading.Event,
    ) -> None:
        self.connection = connection
        self._repository = repository
        self._claim = claim
        self._stopping = stopping

    def _require_running(self) -> None:
        if self._stopping.is_set():
            raise ServiceUnavailable("The command service is shutting down.")

    def mend(self, mend: Mend) -> None:
        self._require_running()
        mend.run()

    def take(self, plan: Plan) -> Step:
        taken: list[Step] = []

        def run(transaction: Transaction) -> Sequence[Conflict]:
            taken.append(self._write(plan, transaction))
            return ()

        self._require_running()
        (outcome,) = self._repository.writer.submit([Request(run)]).result()
        if isinstance(outcome, TreeringError):
            raise outcome
        self._claim["steps"] += 1
        return taken[-1]

    def _write(self, plan: Plan, transaction: Transaction) -> Step:
        connection, name = transaction.connection, self._repository.id
        # This also takes the savepoint that a refusal goes back to.
        transaction.write_pending()
        events = StoredEvents(connection, name)
        step = plan(events, transaction.bookmark)
        events.rewrite(step.rewritten)
        if event := step.announcement:
            author, now = step.assignment.author, transaction.now
            metadata = Metadata(initiating_user_id=author, initiating_timestamp=now)
            if depth := step.assignment.depth:
                transaction.request_id = with_depth(self._claim["id"], depth)
            transaction.append(event, metadata, None)
            step = step._replace(report=replace(step.report, **transaction.bookmark._asdict()))
            if event.nodes:
                # After the graph, from which compaction may just have moved a version.
                erase_versions(
                    connection, past_schema(name), event.nodes, has_fields=False, table="old_nodes"
                )
                interrupt_running_job(connection, name)
        assignment = None if step.is_last else as_json(step.assignment)
        texts = {"assignment": assignment, "report": as_json(step.report)}
        if not _run(connection, name, "save", **self._claim, **texts).rowcount:
            raise ServiceUnavailable(
                "The erasure has changed hands, or a failover has lost a step."
            )
        return step
