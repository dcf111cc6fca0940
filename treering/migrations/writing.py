"""Getting a plan's commands into the target, in their order, with few of them in memory."""

from __future__ import annotations

import pickle
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import IO, Self

from msgspec.structs import replace

from treering import errors, limits
from treering.client import Client, Request
from treering.client.sending import Sent, new_request_id
from treering.migrations.plan import about
from treering.model import commands as c
from treering.model.migrations import misses_its_node

# Editors wait while one request is handled.
_AT_ONCE = 200
# Enough to keep the service busy while the next page is read.
_REQUESTS_AHEAD = 10
_MOST_TRIALS = 20
_OF_A_COMMAND = (errors.InvalidInput, errors.NotFound, errors.AlreadyExists, errors.RuleViolated)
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
    """Sends on one stream, so that the caller, the service and its database all work at once."""

    def __init__(self, client: Client, target_name: str) -> None:
        self._client = client
        self._target_name = target_name
        self._batch: list[c.NodeCommand] = []
        # The batches without an answer, and the stream that they were given to.
        self._under_way: deque[list[c.NodeCommand]] = deque()
        self._stream: _Stream | None = None
        self._has_removed = False
        # Refused by constraints that a later change of type may yet satisfy.
        self._early: list[tuple[c.NodeCommand, errors.TreeringError]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._under_way = None, deque()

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
            self._send(self._batch)
            self._batch = []
        while self._stream and len(self._under_way) > ahead:
            outcome, commands = self._stream.next_outcome(), self._under_way.popleft()
            self._has_removed |= any(isinstance(each, _REMOVING) for each in commands)
            if isinstance(outcome, _OF_A_COMMAND):
                self._get_round(commands)
            elif isinstance(outcome, errors.TreeringError):
                raise outcome

    def _send(self, commands: list[c.NodeCommand]) -> None:
        self._stream = self._stream or _Stream(self._client)
        self._stream.send(commands)
        self._under_way.append(commands)

    def _get_round(self, refused: list[c.NodeCommand]) -> None:
        """The refusal has ended the stream, and nothing after it was handled."""
        later = self._under_way
        self._close()
        self._send_singly(refused)
        for each in later:
            self._send(each)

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


class _Stream:
    """`send_all`, for requests that are given one by one."""

    def __init__(self, client: Client) -> None:
        self._requests = SimpleQueue[Request | None]()
        self._outcomes = client.send_all(iter(self._requests.get, None))

    def send(self, commands: Sequence[c.NodeCommand]) -> None:
        self._requests.put(Request(commands, new_request_id()))

    def next_outcome(self) -> Sent | errors.TreeringError:
        return next(self._outcomes)

    def close(self) -> None:
        self._outcomes.close()
        self._requests.put(None)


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
