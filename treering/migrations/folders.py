"""Running the migrations that a workspace has not had yet, in order and once."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from treering import errors
from treering.client import Client
from treering.client.core import Progress
from treering.client.migration_calls import MigrationCalls
from treering.client.whole import deployed_source
from treering.migrations.files import MigrationFile, read_files
from treering.migrations.functions import Functions, Loader
from treering.migrations.plan import Plan
from treering.migrations.reports import Outcome, Report, Status
from treering.migrations.running import Options, Run
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE
from treering.model.values import storable

_MOST_STARTS = 3


def run(
    client: Client,
    path: str | PathLike[str],
    workspace_name: str = LIVE,
    *,
    target_workspace_name: str | None = None,
    publish: bool = True,
    force: bool = False,
    dry_run: bool = False,
    functions: Functions | None = None,
    on_progress: Progress = lambda done, total: None,
    on_note: Callable[[str], object] = lambda text: None,
    on_report: Callable[[Report], object] = lambda report: None,
) -> list[Report]:
    """Runs a file, or those of a folder that the workspace has not had. Each lands by itself.

    A file may use the keys of `functions` as types. Without `publish`, it stops after the first.
    """
    service, is_folder = client.migration_calls(storable(workspace_name)), Path(path).is_dir()
    files, listing = read_files(Path(path)), service.listing()
    reports: list[Report] = []
    for file in files:
        if record := listing.record_of(file.version):
            if record.digest != file.digest:
                problem = f"{file.path} has other steps than the migration {file.version} that ran."
                if not is_folder:
                    raise errors.MigrationException(f"{problem} Give it a new version.")
                on_note(f"warning: {problem} It does not run again.")
            reports.append(Report(version=file.version, outcome=Outcome.ALREADY_RAN))
            on_report(reports[-1])
    if not (due := [each for each in files if not listing.record_of(each.version)]):
        return reports
    # A mistake in a later file shows before the first has changed anything.
    loader = Loader(due[0].path.parent, functions or {})
    steps = [each.steps(loader) for each in due]
    model = ContentModel.of(client.repository, deployed_source(client.graph))
    options = Options(
        target_workspace_name=target_workspace_name,
        publish=publish,
        force=force,
        may_be_empty=is_folder,
        on_progress=on_progress,
        on_note=on_note,
    )
    tried: list[Plan] = []
    for file, its_steps in zip(due, steps, strict=True):
        _announce(file, force or dry_run, on_note)
        start = partial(Run, client, service, model, file, its_steps, options)
        try:
            report = start().try_out(tried) if dry_run else _carry_out(start, service, file.version)
        except errors.TreeringError as refusal:
            raise refusal.at(file.path.name) from refusal.__cause__
        reports.append(report)
        on_report(report)
        if report.outcome is Outcome.STAGED:
            break
    return reports


def _announce(file: MigrationFile, is_confirmed: bool, note: Callable[[str], object]) -> None:
    note(f"{file.version}: {file.comments}" if file.comments else file.version)
    if file.warnings:
        note(f"warning: {file.warnings}")
        if not is_confirmed:
            raise errors.NodeMigrationRequireConfirmationException(
                f"{file.path.name} has warnings: {file.warnings.rstrip('.')}. Run it with --force."
            )


def _carry_out(
    start: Callable[[], Run], service: MigrationCalls, version: str, starts_left: int = _MOST_STARTS
) -> Report:
    """It starts over if editors have changed more than an amendment can take in."""
    attempt = start()
    try:
        report = attempt.carry_out()
    except errors.TreeringError as refusal:
        # Another run that has won may have failed this one in any way.
        with suppress(errors.TreeringError):
            if service.listing().record_of(version):
                return Report(version=version, outcome=Outcome.ALREADY_RAN)
        is_overtaken = isinstance(refusal, errors.NodeWasChanged | errors.WorkspaceRebaseFailed)
        if starts_left == 1 or not is_overtaken or attempt.is_taken_up:
            raise
        return _carry_out(start, service, version, starts_left - 1)
    return replace(report, lagging_drafts=service.listing().lagging_drafts)


def status(
    client: Client, path: str | PathLike[str] | None = None, workspace_name: str = LIVE
) -> list[Status]:
    """Those that the workspace has had, in that order, and then the other files."""
    listing = client.migration_calls(storable(workspace_name)).listing()
    files = {each.version: each for each in read_files(Path(path))} if path else {}
    found = []
    for version in dict.fromkeys([*(x.version for x in listing.records), *files, *listing.staged]):
        record, file = listing.record_of(version), files.get(version)
        found.append(
            Status(
                version=version,
                ran_at=record.ran_at if record else None,
                staged_in=None if record else listing.staged.get(version),
                has_file=file is not None,
                was_changed=bool(record and file and record.digest != file.digest),
                comments=file.comments if file else "",
            )
        )
    return found
