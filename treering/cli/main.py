"""The list of subcommands, and how their errors reach the terminal."""

import os
import sys
from collections.abc import Callable

import typer

from treering._wire.secrecy import masked
from treering.cli import (
    assets,
    erasing,
    exchange,
    explaining,
    flows,
    flushing,
    going_back,
    history,
    migrating,
    operating,
    pages,
    querying,
    queue,
    safe_copy,
    schedule,
    sending,
    serving,
    status,
    tokens,
    trash,
    tree,
    urls,
    workspaces,
)
from treering.cli.output import escaped, warn
from treering.errors import TreeringError

app = typer.Typer(
    help="An event-sourced content repository that you extend with hooks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, list[Callable[..., object]]] = {
    "Run": [serving.dev, serving.command_service, serving.projection_worker],
    "Write": [
        sending.send,
        exchange.import_,
        migrating.migrate,
        going_back.restore,
        going_back.undo,
        assets.register_variant,
    ],
    "Read": [
        tree.tree,
        querying.query,
        history.history,
        explaining.explain,
        flushing.flushes,
        urls.urls,
        assets.assets,
        exchange.export,
    ],
    "Operate": [
        status.status,
        operating.check,
        operating.replay,
        operating.reactivate,
        operating.clear_errors,
        flushing.flush,
        erasing.erase,
        safe_copy.safe_copy,
    ],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.strip("_").replace("_", "-"), rich_help_panel=panel)(command)
app.add_typer(flows.flow_app, name="flow", rich_help_panel="Write")
app.add_typer(flows.jobs_app, name="jobs", rich_help_panel="Operate")
app.add_typer(workspaces.app, name="workspace", rich_help_panel="Write")
app.add_typer(schedule.app, name="schedule", rich_help_panel="Write")
app.add_typer(pages.app, name="page", rich_help_panel="Write")
app.add_typer(trash.app, name="trash", rich_help_panel="Write")
app.add_typer(tokens.app, name="token", rich_help_panel="Operate")
app.add_typer(queue.app, name="queue", rich_help_panel="Operate")


def main() -> None:
    # Treering forks only to run other programs, and gRPC would write a note about each time.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    try:
        app(prog_name="treering")
    except TreeringError as error:
        warn(f"treering: {masked(str(error))}")
        for conflict in error.conflicts:
            warn(f"  {workspaces.describe_conflict(conflict)}")
        for violation in error.violations[1:] and error.violations:
            warn(f"  {violation}")
        sys.exit(1)
    except OSError as error:
        # Without flushing: standard output may be what has failed.
        os.write(2, f"treering: {escaped(str(error))}\n".encode())
        os._exit(1)
