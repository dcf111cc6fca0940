"""Decides the requests of a run again, on a database of its own that has seen no fault.

It appends the log's events one request after another. On the way it tries each logged request
where it stands, and each refused one wherever the log stood during its call.
"""

import uuid
from collections import defaultdict
from contextlib import closing, contextmanager, suppress

import msgspec
import psycopg
from psycopg.conninfo import make_conninfo

from command_service.log.event_log import schema_of, set_up
from command_service.log.transaction import TakeBack, Transaction
from command_service.writing.handling import CommandHandler
from tests.chaos.timeline import START, Timeline, requests_in
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Database
from treering.errors import TreeringError
from treering.hooks.command import Caller
from treering.model.commands import validated
from treering.model.events import decode_event


def judge(history, log, repository, server_url):
    """`Outcome.verdicts`. Each is how many events the request makes, or its error's name."""
    with _empty_database(server_url) as database, database.borrow() as connection:
        set_up(connection, repository.id)
        with connection.transaction(force_rollback=True):
            graph = UnitOfWork(schema_of(repository.id))
            transaction = Transaction(connection, graph, repository.model)
            referee = _Referee(history, log, transaction, CommandHandler(repository, graph))
            referee.follow(log, START)
    return referee.verdicts


@contextmanager
def _empty_database(server_url):
    name = f"referee_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            with closing(Database(make_conninfo(server_url, dbname=name))) as database:
                yield database
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class _Referee:
    def __init__(self, history, log, transaction, handler):
        self.verdicts = {}
        self._calls = history.calls
        self._transaction = transaction
        self._handler = handler
        self._lost_after = defaultdict(list)
        for loss in history.log_losses:
            self._lost_after[log[loss.cut - 1].id].append(loss.events)
        self._refused_after = defaultdict(list)
        timeline = Timeline(history, log)
        for request_id, call in history.calls.items():
            for head in timeline.heads_during(call) if call.refusal else ():
                self._refused_after[head].append(request_id)

    def follow(self, events, head):
        self._judge_at(head)
        for request in requests_in(events):
            if request[0].request_id in self._calls:
                self._try(request[0].request_id, head)
            try:
                self._append(request)
            except TreeringError:
                # The log is unusable from here on, and the checks will miss their verdicts.
                return
            self._judge_at(head := request[-1].id)

    def _judge_at(self, head):
        for request_id in self._refused_after.pop(head, ()):
            self._try(request_id, head)
        for events in self._lost_after.pop(head, ()):
            with self._taken_back():
                self.follow(events, head)

    def _try(self, request_id, head):
        transaction = self._transaction
        caller = Caller(author="referee", request_id=request_id, dry_run=True)
        commands = [validated(each) for each in self._calls[request_id].commands]
        try:
            with self._taken_back():
                start = transaction.position
                transaction.begin_request(request_id, None)
                self._handler.handle(transaction, caller, commands)
                count = transaction.position - start
            self.verdicts[head, request_id] = count
        except TreeringError as refusal:
            self.verdicts[head, request_id] = refusal.name

    def _append(self, request):
        self._transaction.begin_request(request[0].request_id, None)
        for each in request:
            event = decode_event(each.type, each.payload)
            self._transaction.append(event, msgspec.Raw(each.metadata), None, each.id)

    @contextmanager
    def _taken_back(self):
        with suppress(TakeBack), self._transaction.attempt():
            yield
            raise TakeBack
