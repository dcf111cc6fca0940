"""`treering token`."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from treering._server.access.rights import Right
from treering.cli.output import say
from treering.errors import InvalidArgumentException

app = typer.Typer(help="Make tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Recorded as the author of its events.")],
    right: Annotated[list[Right], typer.Option(help="Repeat it for several, like those below.")],
    file: Annotated[
        Path, typer.Option("--tokens", envvar="TREERING_TOKENS_FILE", help="Made if need be.")
    ] = Path("tokens.yaml"),
    repository: Annotated[list[str] | None, typer.Option(help="Default: all.")] = None,
    workspace: Annotated[
        list[str] | None, typer.Option(help="Such as user-*. Default: all.")
    ] = None,
    role: Annotated[list[str] | None, typer.Option(help="For hooks and flow permissions.")] = None,
    names_authors: Annotated[
        bool, typer.Option("--names-authors", help="It may name another author.")
    ] = False,
) -> None:
    """Add a token's hash to the tokens file, and print its secret, which is stored nowhere."""
    from treering._server.access.tokens import checked_entry, digest_of, new_secret, read_entries

    secret = new_secret()
    grant = {"rights": list(map(str, right)), "repositories": repository, "workspaces": workspace}
    keys = {"sha256": digest_of(secret).hex(), "roles": role, "namesAuthors": names_authors}
    entry = _given(keys) | {"grants": [_given(grant)]}
    checked_entry(name, entry)
    text = file.read_text("utf-8-sig", errors="replace") if file.exists() else ""
    if text and name in read_entries(file):
        raise InvalidArgumentException(f"{file} has a token {name!r} already.")
    _replace(file.resolve(), _with_entry(text, name, entry))
    say(secret)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _with_entry(text: str, name: str, entry: dict[str, Any]) -> str:
    """Comments stay."""
    from ruamel.yaml import YAML

    yaml, output = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 200, True
    document = yaml.load(text) or {}
    document["tokens"] = document.get("tokens") or {}
    document["tokens"][name] = entry
    yaml.dump(document, output)
    return output.getvalue()


def _replace(file: Path, text: str) -> None:
    """In one step, since a service may be reading it."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.touch(0o600)
    draft.write_text(text, "utf-8")
    if file.exists():
        former = file.stat()
        draft.chmod(former.st_mode)
        if os.geteuid() == 0:
            os.chown(draft, former.st_uid, former.st_gid)
    draft.replace(file)
