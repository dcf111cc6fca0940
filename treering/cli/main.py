"""The program, and how errors reach the terminal."""

import os
import sys
from typing import Annotated, NoReturn

import typer

from treering.cli.subcommands import Subcommands

app = typer.Typer(
    cls=Subcommands,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """An event-sourced content repository that you extend with hooks."""
    if version:
        from importlib import metadata

        typer.echo(metadata.version("treering"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)


def main() -> None:
    # Treering forks only to run other programs, and gRPC would write a note about each time.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    try:
        app(prog_name="treering")
    except Exception as error:
        _exit_for(error)


def _exit_for(error: Exception) -> NoReturn:
    from treering._wire.secrecy import masked
    from treering.cli.output import escaped, warn
    from treering.errors import TreeringError

    if isinstance(error, OSError):
        # Without flushing: standard output may be what has failed.
        os.write(2, f"treering: {escaped(str(error))}\n".encode())
        os._exit(1)
    if not isinstance(error, TreeringError):
        raise error
    warn(f"treering: {masked(str(error))}")
    for conflict in error.conflicts:
        from treering.cli.workspaces import describe_conflict

        warn(f"  {describe_conflict(conflict)}")
    for violation in error.violations[1:] and error.violations:
        warn(f"  {violation}")
    sys.exit(1)
