"""Lends the worker's connection to users' code, one call at a time, and takes it back as it was."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NoReturn

from psycopg import Rollback, sql
from psycopg.pq import PipelineStatus, TransactionStatus

from projection_worker.users_sql.savepoints import CALL, Checkpoint, Savepoints
from projection_worker.users_sql.session import RESET_CONSTRAINTS, Session
from projection_worker.users_sql.steps import (
    USE_A_BLOCK,
    Kind,
    SqlRefused,
    Step,
    fixed_setting,
    steps_of,
)
from treering._server.postgres.connections import Connection

_TAKE = f"SAVEPOINT {CALL}".encode()
_RELEASE = f"RELEASE {CALL}".encode()
_UNDO = f"ROLLBACK TO {CALL}; RELEASE {CALL}".encode()
_FAILED = TransactionStatus.INERROR
_OF_SAVEPOINTS = {Kind.SAVEPOINT, Kind.RELEASE, Kind.ROLLBACK_TO}


@dataclass(frozen=True)
class Target:
    """Where calls run from now on."""

    connection: Connection
    schema: str
    # Given after the commit, when each call needs a transaction of its own. It sets the path.
    enter: Callable[[], object] | None = None
    # Whether deferred constraints are checked at the end of each call.
    is_strict: bool = False


@dataclass
class _Loan:
    """Of one call that has asked for the connection."""

    savepoints: Savepoints
    # Set while the call has a savepoint or a transaction. Is called when that is rolled back.
    restore: Callable[[], None] | None = None
    has_run_sql: bool = False
    has_set: bool = False
    has_set_constraints: bool = False
    refusal: SqlRefused | None = None


class Guard:
    """A call that runs no SQL costs no statement. A hook's that does costs one before and one
    after; a projection's has no savepoint, and costs none unless it changes a setting."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._target: Target | None = None
        self._sessions: dict[tuple[str, bool], Session] = {}
        self._in_call = self._in_hook = False
        self._loan: _Loan | None = None
        # Holds the transaction of a call after the commit.
        self._transaction = ExitStack()
        # A projection's SQL has run since the session was last restored.
        self._is_unrestored = False
        self._revoked_because = ""

    def revoke(self, reason: str) -> None:
        """From any thread, and for good."""
        self._revoked_because = reason

    def point_at(self, target: Target) -> None:
        if self._target and self._target.connection is not target.connection:
            self._sessions.clear()
        self._target, self._loan, self._is_unrestored = target, None, False

    @property
    def target(self) -> Target:
        assert self._target is not None
        return self._target

    @property
    def connection(self) -> Connection:
        return self.target.connection

    @property
    def _key(self) -> tuple[str, bool]:
        return self.target.schema, self.target.enter is None

    @property
    def _status(self) -> int:
        return self.connection.pgconn.transaction_status

    # The frame of a call

    def begin_call(self, is_hook: bool) -> None:
        self._in_call, self._in_hook = True, is_hook

    def keep_call(self, may_wait: bool = False) -> None:
        """Raises if the call has failed after all. What may wait is done before the next hook's
        SQL or the commit."""
        loan = self._loan
        if loan and loan.refusal:
            raise loan.refusal
        if self.target.connection.pgconn.transaction_status == _FAILED:
            raise RuntimeError(
                "A statement failed and the error was caught. Wrap a statement that may fail in "
                "`with context.connection.transaction():`."
            )
        if loan and self.target.enter:
            self._commit(loan)
        elif loan and loan.restore:
            self._give_back(loan, _RELEASE)
        elif loan:
            releases = [_release(name) for name in loan.savepoints.open_names()]
            if may_wait and not (releases or loan.has_set or self.target.is_strict):
                self._is_unrestored |= loan.has_run_sql
            else:
                self._give_back(loan, *releases)
        elif self._is_unrestored and not (may_wait or self._in_hook):
            self._restore_session(False)
        self._loan = None

    def undo_call(self) -> None:
        if (loan := self._loan) and loan.restore:
            if self.target.enter:
                self._transaction.__exit__(Rollback, Rollback(), None)
            else:
                self.connection.execute(_UNDO)
            loan.restore()

    def end_call(self) -> None:
        self._in_call, self._in_hook, self._loan = False, False, None

    def before_commit(self) -> None:
        if session := self._sessions.get(self._key):
            session.before_commit()

    def _give_back(self, loan: _Loan, *ending: bytes) -> None:
        if loan.has_run_sql:
            checks = [b"SET CONSTRAINTS ALL IMMEDIATE"] if self.target.is_strict else []
            if checks or loan.has_set_constraints:
                checks.append(RESET_CONSTRAINTS)
            self._restore_session(loan.has_set, *checks, *ending)
        elif ending:
            self.connection.execute(b"; ".join(ending))

    def _restore_session(self, is_suspect: bool, *then: bytes) -> None:
        self._sessions[self._key].restore(is_suspect, *then)
        self._is_unrestored = False

    def _commit(self, loan: _Loan) -> None:
        self._give_back(loan)
        self.before_commit()
        self._transaction.close()

    # Within a call

    def open(self) -> None:
        """Before the call's first statement, whether users' or the worker's on their behalf."""
        if self._revoked_because:
            raise SqlRefused(self._revoked_because)
        if self._loan is None:
            if not self._in_call:
                raise SqlRefused("The connection can be used only while the worker calls you.")
            self._loan = _Loan(Savepoints(self._checkpoint))
        loan = self._loan
        if enter := self.target.enter:
            if self._status == TransactionStatus.IDLE and not self._is_pipelined:
                self._transaction.enter_context(self.connection.transaction())
                loan.restore, loan.savepoints = lambda: None, Savepoints(self._checkpoint)
                enter()
        elif self._in_hook and loan.restore is None:
            if self._is_unrestored:
                self._restore_session(False, _TAKE)
            else:
                self.connection.execute(_TAKE)
            loan.restore = self._checkpoint()

    def lend(self) -> None:
        """Before anything that users' code does with the connection."""
        self.open()
        if self._key not in self._sessions:
            self._sessions[self._key] = Session(self.connection)
        self._current.has_run_sql = True

    @property
    def _current(self) -> _Loan:
        assert self._loan is not None
        return self._loan

    @property
    def _is_pipelined(self) -> bool:
        return self.connection.pgconn.pipeline_status != PipelineStatus.OFF

    def admit(self, text: bytes, is_awaited: bool) -> None:
        """Before the text is sent. Savepoints can be followed only if its outcome is awaited."""
        standard = self.connection.pgconn.parameter_status(b"standard_conforming_strings")
        try:
            steps = steps_of(text, standard != b"off")
            kinds = {each.kind for each in steps}
            if kinds != {Kind.ORDINARY}:
                self._admit_unusual(steps, kinds, is_awaited and not self._is_pipelined)
        except SqlRefused as refusal:
            self.refuse(refusal)
        self.follow(steps)
        if Kind.END in kinds and self._status != TransactionStatus.INERROR:
            self._give_back(self._current)
            self.before_commit()
        if Kind.END in kinds:
            self._current.has_run_sql = len(steps) > 1

    def _admit_unusual(self, steps: Sequence[Step], kinds: set[Kind], is_awaited: bool) -> None:
        loan = self._current
        # After the commit, the transaction holds nothing of the worker's.
        may_end = self.target.enter is not None and is_awaited and Kind.SETTING not in kinds
        for number, (kind, name) in enumerate(steps, 1):
            if kind in _OF_SAVEPOINTS and not is_awaited:
                raise SqlRefused(
                    "Savepoints need an `execute` of their own, outside a pipeline, or "
                    "`with context.connection.transaction():`."
                )
            if (
                (kind is Kind.BEGIN and not may_end)
                or (kind is Kind.END and not (may_end and number == len(steps)))
                or (kind is Kind.READ_ONLY and loan.restore is None)
            ):
                raise SqlRefused(f"{name} is refused. {USE_A_BLOCK}")
        loan.has_set |= not kinds.isdisjoint((Kind.SETTING, Kind.CONSTRAINTS))
        loan.has_set_constraints |= Kind.CONSTRAINTS in kinds

    def follow(self, steps: Sequence[Step]) -> None:
        try:
            self._current.savepoints.follow(steps)
        except SqlRefused as refusal:
            self.refuse(refusal)

    def statement_failed(self) -> None:
        if self._loan and self._status == TransactionStatus.INERROR:
            self._loan.savepoints.failed()
        self._notice_an_end()

    def statement_ran(self) -> None:
        self._notice_an_end()
        # The graph may be read next, and keeps what it reads.
        pgconn = self.connection.pgconn
        if pgconn.parameter_status(b"client_encoding") != b"UTF8":
            pgconn.exec_(b"SET client_encoding = 'UTF8'")
            self.refuse(fixed_setting("client_encoding"))

    def _notice_an_end(self) -> None:
        if self._status == TransactionStatus.IDLE and not self._is_pipelined:
            self._transaction.close()

    def refuse(self, refusal: SqlRefused) -> NoReturn:
        if self._loan is None and self._in_call:
            self._loan = _Loan(Savepoints(self._checkpoint))
        if self._loan:
            self._loan.refusal = self._loan.refusal or refusal
        raise refusal


def _release(name: str) -> bytes:
    return sql.SQL("RELEASE {}").format(sql.Identifier(name)).as_bytes()
