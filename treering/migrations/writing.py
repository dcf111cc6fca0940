"""Getting a plan's commands into the target, in their order, with few of them in memory."""

from __future__ import annotations

import pickle
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Self

from msgspec.structs import replace

from treering import errors, limits
from treering.client import Client, Request
from treering.client.sending import new_request_id
from treering.migrations.plan import about
from treering.model import commands as c
from treering.model.migrations import misses_its_node

# Editors wait while one request is handled.
_AT_ONCE = 200
# Enough to keep the service busy while the next page is read.
_REQUESTS_AHEAD = 10
_MOST_TRIALS = 20
_REMOVING = (c.RemoveNodeAggregate, c.ChangeNodeAggregateType, c.UpdateRootNodeAggregateDimensions)


class Spool(ExitStack):
    """Keeps the commands of later steps on disk, so that the content is read only once."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self._files: dict[int, IO[bytes]] = {}

    def add(self, phase: int, command: c.NodeCommand) -> None:
        if phase not in self._files:
            self._files[phase] = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pickle.dump(command, self._files[phase])
        self.count += 1

    def phases(self) -> Iterator[Iterator[c.NodeCommand]]:
        return (_read_back(self._files[each]) for each in sorted(self._files))


def _read_back(file: IO[bytes]) -> Iterator[c.NodeCommand]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


class Writer:
    """Sends on a thread of its own, while the caller plans."""

    def __init__(self, client: Client, target_name: str) -> None:
        self._client = client
        self._target_name = target_name
        self._batch: list[c.NodeCommand] = []
        self._under_way: deque[Future[None]] = deque()
        self._thread = ThreadPoolExecutor(1, "migration")
        self._has_removed = False
        # Refused by constraints that a later change of type may yet satisfy.
        self._early: list[tuple[c.NodeCommand, errors.TreeringError]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def write(self, command: c.NodeCommand) -> None:
        self._batch.append(replace(command, workspace_name=self._target_name))
        if len(self._batch) == _AT_ONCE:
            self._hand_over(ahead=_REQUESTS_AHEAD)

    def end_phase(self) -> None:
        self._hand_over(ahead=0)
        while early := self._early:
            self._early = []
            # Which of two nested nodes comes first was chance, so the other way round is likelier.
            self._send_singly([command for command, _ in reversed(early)])
            if len(self._early) == len(early):
                raise early[0][1]

    def _hand_over(self, ahead: int) -> None:
        if self._batch:
            self._under_way.append(self._thread.submit(self._send, self._batch))
            self._batch = []
        while len(self._under_way) > ahead:
            self._under_way.popleft().result()

    def _send(self, commands: Sequence[c.NodeCommand]) -> None:
        self._has_removed |= any(isinstance(each, _REMOVING) for each in commands)
        try:
            self._client.send(*commands)
        except (errors.InvalidInput, errors.NotFound, errors.AlreadyExists, errors.RuleViolated):
            self._send_singly(commands)

    def _send_singly(self, commands: Sequence[c.NodeCommand]) -> None:
        requests = [Request([each], new_request_id()) for each in commands]
        outcomes = list(self._client.send_all(requests, keep_going=True))
        for command, outcome in zip(commands, outcomes, strict=False):
            if not isinstance(outcome, errors.TreeringError):
                continue
            if _is_early(command, outcome):
                self._early.append((command, _explained(command, outcome)))
            elif not (self._has_removed and misses_its_node(command, outcome)):
                raise _explained(command, outcome)


class Trial:
    """In a dry run: puts as many commands as one request holds to the rules and the hooks."""

    def __init__(self, client: Client, opening: c.WorkspaceCommand | None) -> None:
        """`opening` gives the target. Without one, nothing is tried."""
        self._client = client
        self._opening = opening
        self._commands: list[c.NodeCommand] = []
        self._is_whole = True

    def write(self, command: c.NodeCommand) -> None:
        if self._opening and len(self._commands) < limits.REQUEST_COMMANDS - 1:
            self._commands.append(replace(command, workspace_name=self._opening.workspace_name))
        else:
            self._is_whole = False

    def end_phase(self) -> None:
        pass

    def run(self) -> errors.TreeringError | None:
        """It gets round refusals as `Writer` would. If they are too many, it returns the last."""
        commands, put_off, doubt = self._commands, [], None
        for _ in range(_MOST_TRIALS):
            try:
                if self._opening and commands:
                    self._client.dry_run(self._opening, *commands)
                return None
            except errors.TreeringError as refusal:
                if not (index := int(refusal.details.get("command", 0))):
                    if not isinstance(refusal, errors.LimitExceeded):
                        raise
                    del commands[len(commands) // 2 :]
                    self._is_whole = False
                    continue
                refusal.message = refusal.message.partition(": ")[2]
                doubt = _explained(command := commands.pop(index - 1), refusal)
                has_removed = any(isinstance(each, _REMOVING) for each in commands[: index - 1])
                if _is_early(command, refusal) and command not in put_off:
                    put_off.append(command)
                    retypings = (n for n, x in enumerate(commands, 1) if type(x) is type(command))
                    commands.insert(max([index - 1, *retypings]), command)
                elif not (has_removed and misses_its_node(command, refusal)):
                    raise doubt from None
        self._is_whole = False
        return doubt if put_off else None

    def publish(self) -> None:
        """After `run`, since validators judge only a publish. A part would mislead them."""
        if not (self._opening and self._commands and self._is_whole):
            return
        publish = c.PublishWorkspace(workspace_name=self._opening.workspace_name)
        try:
            self._client.dry_run(self._opening, *self._commands, publish)
        except errors.ValidationFailed:
            raise
        except (errors.InvalidInput, errors.RuleViolated, errors.PermissionDenied):
            # A migration's own publish is not bound by all that binds a draft's.
            pass


def _is_early(command: c.NodeCommand, refusal: errors.TreeringError) -> bool:
    is_retyping = isinstance(command, c.ChangeNodeAggregateType)
    return is_retyping and isinstance(refusal, errors.NodeConstraintException)


def _explained(command: c.NodeCommand, refusal: errors.TreeringError) -> errors.TreeringError:
    refusal.details.pop("command", None)
    id_ = getattr(command, "node_aggregate_id", None)
    return about(id_, refusal) if id_ else refusal.at(type(command).__name__)
