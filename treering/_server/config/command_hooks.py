"""The key `commandHooks` of a repository, merged over the built-in ones."""

from __future__ import annotations

import sys
from typing import Any

from treering._server.config.components import Component, read_hooks
from treering._server.config.reading import Place
from treering._server.config.settings import CommandHookSettings
from treering.model.commands import COMMANDS
from treering.model.values import suggestion

CommandHooks = list[Component[CommandHookSettings]]

# In the order of their calls.
_BUILT_IN = {
    "keepHidden": "command_service.safe_defaults.keep_hidden:KeepHidden",
    "keepOrder": "command_service.safe_defaults.keep_order:KeepOrder",
    "guardOverwrites": "command_service.safe_defaults.guard_overwrites:GuardOverwrites",
    "validate": "command_service.validation.hook:Validate",
}
_OFF_UNTIL_NAMED = {"validate": None}
# Last, so that they see each command as users' hooks have left it.
_BUILT_IN_SETTINGS = {"position": f"end {sys.maxsize}", "timeout": None}


def read_command_hooks(entries: dict[str, Any], place: Place) -> CommandHooks:
    entries = _OFF_UNTIL_NAMED | entries
    merged = {name: _merged(name, entries.get(name, {}), place / name) for name in _BUILT_IN}
    hooks = read_hooks(entries | merged, CommandHookSettings, place)
    for each in hooks:
        command_names(each.settings.commands, each.place)
    return hooks


def command_names(given: list[str] | str, place: Place) -> list[str]:
    """The key `commands` of the hook at that place."""
    names = [given] if isinstance(given, str) else given
    for each in names:
        if each not in COMMANDS:
            raise (place / "commands").error(f"{each!r} is no command.{suggestion(each, COMMANDS)}")
    return names


def is_built_in(hook: Component[CommandHookSettings]) -> bool:
    return hook.reference in _BUILT_IN.values()


def may_hang(hooks: CommandHooks) -> bool:
    """Whether a call of one of them may have to be given up."""
    return any(each.timeout or not is_built_in(each) for each in hooks)


def _merged(name: str, entry: Any, place: Place) -> Any:
    """Null turns it off, and an entry that names other code takes its place."""
    if isinstance(entry, bool):
        raise place.error("Write `{}` to turn this hook on, or `null` to turn it off.")
    if not isinstance(entry, dict) or entry.keys() & {"class", "factory"}:
        return entry
    return {"class": _BUILT_IN[name], **_BUILT_IN_SETTINGS, **entry}
