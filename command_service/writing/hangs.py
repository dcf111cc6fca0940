"""What a request remembers of the hooks that timed out on it.

A timeout costs the whole transaction, so the request is decided again. This time the command
fails at once, where it would have failed had the hook raised.
"""

from __future__ import annotations

from treering.errors import CommandHookFailed
from treering.model.commands import Command

# A flow's request goes on after a failure. Past so many, its remaining commands fail untried.
_MOST_TIMEOUTS = 3

# A flow makes its commands anew each time, so they are known by what they are about.
_Subject = tuple[type, str, str | None]
_Key = tuple[_Subject, int]


class Hangs:
    def __init__(self) -> None:
        self.failures: dict[_Key, CommandHookFailed] = {}
        self.start_over()

    def start_over(self) -> None:
        self._times_seen: dict[_Subject, int] = {}
        self._met: list[CommandHookFailed] = []
        self._in_hand: _Key | None = None

    def take_up(self, command: Command | None) -> None:
        """Raises if a hook has timed out on this command before, or on one of its follow-ups.

        None stands for the end of a request.
        """
        id_ = getattr(command, "node_aggregate_id", None)
        subject = type(command), command.workspace_name if command else "", id_
        self._times_seen[subject] = times = self._times_seen.get(subject, 0) + 1
        self._in_hand = subject, times
        if failure := self.failures.get(self._in_hand):
            self._met.append(failure)
            raise CommandHookFailed(failure.message, **failure.details)
        if len(self._met) >= _MOST_TIMEOUTS:
            raise CommandHookFailed(
                f"This command was not tried, because hooks have timed out on {_MOST_TIMEOUTS} "
                f"before it. {self._met[-1].message}",
                **self._met[-1].details,
            )

    def note(self, failure: CommandHookFailed) -> None:
        assert self._in_hand
        self.failures[self._in_hand] = failure
