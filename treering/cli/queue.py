"""`treering queue`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from treering.cli.options import Author, Json, Repository, connect, json_option
from treering.cli.output import as_time, say, say_json, say_table, warn
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.queue import Item, ItemStatus, QueueSummary

app = typer.Typer(help="Look after the queue. Alone, it shows subscribers and purgers.")

Ids = Annotated[list[str] | None, typer.Argument(help="The items' ids.")]
Subscriber = Annotated[str, typer.Option("--subscriber", "-s")]
Status = Annotated[ItemStatus | None, typer.Option(case_sensitive=False)]


@app.callback(invoke_without_command=True)
def summary(
    context: typer.Context, json: Json = False, repository: Repository = DEFAULT_REPOSITORY
) -> None:
    if context.invoked_subcommand:
        # Otherwise `queue -r other drop …` would drop from the wrong repository.
        context.default_map = {context.invoked_subcommand: {"json": json, "repository": repository}}
        return
    with connect(repository) as client:
        found = client.queue.summary()
    if json:
        say_json(found)
        return
    if not found.subscribers:
        say("There are no subscribers.")
    else:
        rows = (
            (
                *(x.name, x.kind, x.queued, x.busy, x.error, x.done, _time(x.oldest_at)),
                ", ".join(f"{each.module}.{each.event}" for each in x.events),
            )
            for x in found.subscribers
        )
        say_table(("subscriber", "kind", *ItemStatus, "oldest", "events"), rows)
    if found.purgers:
        say("")
        purgers = ((x.name, x.waiting, x.unrepeated, x.error) for x in found.purgers)
        say_table(("purger", "waiting", "unrepeated", "error"), purgers)
    for line in _obstacles(found):
        say(line)


def _obstacles(found: QueueSummary) -> Iterator[str]:
    for each in found.subscribers:
        if each.awaits_existing:
            yield f"{each.name} waits while the existing content is queued."
        if each.held_keys:
            more = each.held_key_count - len(each.held_keys)
            keys = ", ".join(each.held_keys) + (f" and {more:,} more" if more else "")
            yield f"{each.name} has errors that hold up {keys}. Retry or drop them."
        if each.stopped_at:
            yield _stop(each.name, each.stopped_at, "--subscriber")
    for purger in found.purgers:
        if purger.stopped_at:
            yield _stop(purger.name, purger.stopped_at, "--purger")


def _stop(name: str, since: datetime, option: str) -> str:
    return (
        f"{name} was stopped by HTTP 410 at {_time(since)}. "
        f"To go on: treering queue resume {option} {shlex.quote(name)}"
    )


@app.command("list")
def list_(
    subscriber: Subscriber = "",
    status: Status = None,
    limit: Annotated[int, typer.Option(min=0, max=2**31, help="0 lists all.")] = 100,
    json: Json = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """List items, oldest first. Those that are done show only with --status done."""
    with connect(repository) as client:
        remaining = client.queue.items(subscriber, status)
        items = islice(remaining, limit or None)
        if json:
            for item in items:
                say_json(_plain(item))
        else:
            header = ("id", "subscriber", "event", "key", "status", "attempts", "created", "reason")
            say_table(header, map(_row, items))
        if next(remaining, None):
            warn("There are more; raise --limit.")


@app.command()
def show(id: str, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Show an item with its data, and why it failed."""
    with connect(repository) as client:
        plain = _plain(client.queue.item(id))
    if json:
        say_json(plain)
        return
    trace = plain.pop("trace", "")
    for name, value in plain.items():
        if value not in (None, ""):
            say(f"{name}: {msgspec.json.encode(value).decode() if name == 'data' else value}")
    for line in trace.splitlines():
        say(f"    {line}")


@app.command()
def retry(
    ids: Ids = None, subscriber: Subscriber = "", repository: Repository = DEFAULT_REPOSITORY
) -> None:
    """Try failed items again now: the named ones, or all of a subscriber."""
    with connect(repository) as client:
        say(f"Items queued again: {client.queue.retry(*ids or (), subscriber=subscriber):,}.")


@app.command()
def drop(
    ids: Ids = None,
    subscriber: Subscriber = "",
    status: Status = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Delete items: the named ones, or all that a subscriber has with a status."""
    with connect(repository) as client:
        count = client.queue.drop(*ids or (), subscriber=subscriber, status=status)
    say(f"Items dropped: {count:,}.")


@app.command()
def resume(
    name: Annotated[str, typer.Argument(help="The subscriber, as with --subscriber.")] = "",
    subscriber: Subscriber = "",
    purger: Annotated[str, typer.Option(help="Resume this purger instead.")] = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Deliver again to a webhook that has answered 410."""
    if name and subscriber:
        raise typer.BadParameter("Name one subscriber.")
    with connect(repository) as client:
        was_stopped = client.queue.resume(name or subscriber, purger=purger)
    say(f"{name or subscriber or purger} {'is resumed' if was_stopped else 'was not stopped'}.")


@app.command()
def trigger(
    module: str,
    event: str,
    data: Annotated[str, typer.Argument(help="JSON.")] = "null",
    key: Annotated[str | None, typer.Option(help="Items with one key keep their order.")] = None,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Publish an event to its subscribers."""
    with connect(repository, author) as client:
        client.queue.trigger(module, event, json_option("DATA", data, Any), key=key)


def _time(moment: datetime | None) -> str:
    return as_time(moment) if moment else ""


def _row(item: Item) -> tuple[object, ...]:
    x = item.message
    what = (x.id, x.subscriber, f"{x.module}.{x.event}", x.key or "")
    return (*what, item.status, x.attempt, _time(x.created_at), item.reason[:100])


def _plain(item: Item) -> dict[str, Any]:
    state: dict[str, Any] = msgspec.to_builtins(item)
    plain: dict[str, Any] = state.pop("message") | state
    del plain["receipt"]
    if plain.pop("dataJson"):
        plain["data"] = item.message.data
    else:
        del plain["trace"]
    return plain
