"""The list of subcommands. Each is imported only when it is called."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

# By section and name: where it is, and the first paragraph of its help.
SECTIONS = {
    "Run": {
        "dev": (
            "serving:dev",
            "Run both services and a private PostgreSQL on this machine, until interrupted.",
        ),
        "command-service": ("serving:command_service", "Run the command service alone."),
        "projection-worker": ("serving:projection_worker", "Run the projection worker alone."),
    },
    "Write": {
        "send": (
            "sending:send",
            "Send commands, one request for each line, and print each answer.",
        ),
        "import": (
            "exchange:import_",
            "Load an export into an empty root workspace, all or nothing.",
        ),
        "migrate": (
            "migrating:migrate",
            "Run a migration file, or those of a folder that have not run yet.",
        ),
        "restore": ("going_back:restore", "Make a node, a page or a subtree what it was."),
        "undo": (
            "going_back:undo",
            "Take back one request or one job, and keep what has happened since.",
        ),
        "register-variant": (
            "assets:register_variant",
            "Make the use of an asset's variant count as use of its original.",
        ),
        "flow": ("flows:flow_app", "Run flows, and read their documents."),
        "workspace": (
            "workspaces:app",
            "List, create, compare, publish, rebase, discard and delete workspaces.",
        ),
        "schedule": (
            "schedule:app",
            "List, show and cancel scheduled requests, and dismiss their refusals.",
        ),
        "page": (
            "pages:app",
            "Translate a page, or list its history. `workspace` publishes and discards pages.",
        ),
        "trash": ("trash:app", "List, bring back and empty what is tagged `removed`."),
    },
    "Read": {
        "tree": ("tree:tree", "Show all nodes at one point, disabled ones too."),
        "query": (
            "querying:query",
            "Run any query, and print its result, position and cache tags as JSON.",
        ),
        "history": ("history:history", "Show who changed what about a node, and when."),
        "explain": (
            "explaining:explain",
            "Show a request's whole story: commands, hooks, events, changes, flushes and messages.",
        ),
        "flushes": ("flushing:flushes", "Show which cache tags were flushed."),
        "urls": (
            "urls:urls",
            "List a site's URLs or a page's translations, or resolve a URL. "
            "Exits 1 if it is not found.",
        ),
        "assets": ("assets:assets", "Show where assets are used."),
        "export": (
            "exchange:export",
            "Write a root workspace's events as events.jsonl, which Neos reads too.",
        ),
    },
    "Operate": {
        "status": (
            "status:status",
            "Show what is wrong and what to do. Exits 0 only if nothing needs a person.",
        ),
        "check": (
            "operating:check",
            "Check the graph's integrity, or with --model its fit. "
            "Exits 1 on a violation or finding.",
        ),
        "replay": (
            "operating:replay",
            "Rebuild a projection and its hooks' tables beside the serving ones, then switch over.",
        ),
        "reactivate": (
            "operating:reactivate",
            "Retry a parked subscription and its suspended hooks now, "
            "and wait until it has caught up.",
        ),
        "clear-errors": (
            "operating:clear_errors",
            "Remove hook errors that have been dealt with, and show what was removed.",
        ),
        "flush": (
            "flushing:flush",
            "Tell caches to drop entries. Tags, nodes and assets can be given several times.",
        ),
        "erase": (
            "erasing:erase",
            "Remove nodes' values or an author's name from all history, for good.",
        ),
        "safe-copy": (
            "safe_copy:safe_copy",
            "Mark a database as a copy, on which no webhook, purger, callback or old job runs.",
        ),
        "jobs": ("flows:jobs_app", "List, watch and cancel the runs of flows."),
        "token": ("tokens:app", "Make tokens."),
        "queue": ("queue:app", "Look after the queue. Alone, it shows subscribers and purgers."),
    },
}
_PLACES = {name: place for each in SECTIONS.values() for name, (place, _) in each.items()}


class Subcommands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        # Stand-ins, by which a mistyped name gets its suggestion.
        settings["commands"] = {name: TyperCommand(name) for name in _PLACES}
        super().__init__(**settings)

    def get_command(self, context: Any, name: str) -> Any:
        if name not in _PLACES:
            return None
        found, holder = resolve_name(f"treering.cli.{_PLACES[name]}"), typer.Typer()
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=name)
        else:
            holder.command(name)(found)
        return get_group(holder).commands[name]

    def format_help(self, context: Any, formatter: Any) -> None:
        self.format_usage(context, formatter)
        self.format_help_text(context, formatter)
        width = max(map(len, _PLACES))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(x.ljust(width), text) for x, (_, text) in commands.items()])
        formatter.write_paragraph()
        formatter.write_text("`treering COMMAND --help` lists a command's options.")
