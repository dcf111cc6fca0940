"""Which methods of the command hooks are called, and for what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from treering import limits
from treering._server.config.command_hooks import command_names
from treering._server.config.components import Component
from treering._server.config.settings import CommandHookSettings
from treering.hooks.command import CommandHook
from treering.model.commands import COMMANDS, Command

_METHODS = ("on_before_handle", "on_after_handle", "on_before_commit")


class HookMethod(NamedTuple):
    hook: str
    function: Callable[..., Any]
    command_types: tuple[type[Command], ...]
    follow_up_author: str | None


def own_methods(
    component: Component[CommandHookSettings], hook: CommandHook
) -> Iterator[tuple[str, HookMethod]]:
    """Those that it overrides, by name."""
    types, author = _command_types(component, hook), _follow_up_author(component, hook)
    for name in _METHODS:
        if getattr(type(hook), name) is not getattr(CommandHook, name):
            yield name, HookMethod(component.name, getattr(hook, name), types, author)


def _command_types(
    component: Component[CommandHookSettings], hook: CommandHook
) -> tuple[type[Command], ...]:
    """The configuration can only narrow them, since the code may count on its own."""
    place, own = component.place, hook.command_types
    if not isinstance(own, tuple) or not all(
        isinstance(each, type) and issubclass(each, Command) for each in own
    ):
        raise place.error("`command_types` must be a tuple of command classes.")
    named = tuple(COMMANDS[each] for each in command_names(component.settings.commands, place))
    for each in named:
        if not issubclass(each, own):
            raise (place / "commands").error(f"The hook's `command_types` lack {each.__name__}.")
    return named or own


def _follow_up_author(component: Component[CommandHookSettings], hook: CommandHook) -> str | None:
    configured = component.settings.follow_up_author
    author = hook.follow_up_author if configured is None else configured
    if author is None or (
        isinstance(author, str) and 0 < len(author) <= limits.LABEL_LENGTH and author.isprintable()
    ):
        return author
    raise component.place.error(
        f"The author of its follow-ups must be a name of 1 to {limits.LABEL_LENGTH} characters."
    )
