"""`treering flow` and `treering jobs`."""

from __future__ import annotations

from contextlib import ExitStack
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from treering.cli.options import Author, DryRun, Json, Repository, connect, json_option
from treering.cli.output import progress, say, say_json, say_table, warn
from treering.client import Client
from treering.errors import InvalidArgumentException
from treering.flows import Job, JobStatus, Query
from treering.model.identifiers import DEFAULT_REPOSITORY, snake_case

flow_app = typer.Typer(help="Run flows, and read their documents.", no_args_is_help=True)
jobs_app = typer.Typer(help="List, watch and cancel the runs of flows.")

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Database = Annotated[str, typer.Option(help="staging, final or a workspace.")]

_HEADER = ("step", "name", "status", "items", "ok", "failed", "skipped", "written", "retired")


@flow_app.command()
def run(
    flow: str,
    files: Annotated[list[str] | None, typer.Argument(help="Files and folders to load.")] = None,
    steps: Annotated[
        list[int] | None, typer.Option("--step", min=1, max=999, help="Only this one; repeatable.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", "-o", metavar="[STEP.]KEY=VALUE", help="As JSON or plain text."),
    ] = None,
    workspace: Annotated[
        str, typer.Option("--workspace", "-w", help="Write `final` into this draft, for review.")
    ] = "",
    detach: Annotated[bool, typer.Option("--detach", help="Print the job's id and leave.")] = False,
    dry_run: DryRun = False,
    json: Json = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Run a flow. Exits with 1 unless it finishes without errors."""
    given = _options(options or [])
    with connect(repository, author) as client:
        job = client.flows.start(
            flow,
            files or (),
            steps=steps or (),
            options=given,
            workspace_name=workspace,
            dry_run=dry_run,
        )
        if job.ignored_files:
            warn(f"warning: {job.ignored_files:,} of the files are not loaded by this job.")
        if detach:
            return say_json(job) if json else say(job.job_id)
        warn(f"Job {job.job_id} runs in the service, and goes on if you leave.")
        return _report(_follow(client, job.job_id), json)


@flow_app.command("list")
def list_flows(json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """List the flows and their steps."""
    with connect(repository) as client:
        flows = client.flows.definitions()
    rows = ((flow.name, x.step_number, x.name, x.type) for flow in flows for x in flow.steps)
    return say_json(flows) if json else say_table(("flow", "step", "name", "type"), rows)


@flow_app.command()
def documents(
    database: Database = "final",
    query: Annotated[
        str, typer.Option(metavar="JSON", help='Such as {"collections": ["Orders"]}.')
    ] = "{}",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Print the documents that match, as JSON lines."""
    with connect(repository) as client:
        for each in client.flows.documents(database, json_option("--query", query, Query)):
            say_json({"uri": each.uri, "value": each.value, "context": each.context})


@flow_app.command()
def unmerge(
    uri: str,
    database: Database = "final",
    allow_remerge: Annotated[
        bool, typer.Option("--allow-remerge", help="Let a later run merge them again.")
    ] = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Remove a merged document and restore its sources."""
    with connect(repository, author) as client:
        sent = client.flows.unmerge(uri, database, allow_remerge=allow_remerge)
    say(f"Unmerged {uri}, at position {sent.position}.")


@jobs_app.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    flow: Annotated[str, typer.Option(help="Only this flow's.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 20,
    json: Json = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Without a command, list the newest jobs."""
    if context.invoked_subcommand:
        # Otherwise `jobs -r other cancel …` would ask the wrong repository.
        context.default_map = {context.invoked_subcommand: {"json": json, "repository": repository}}
        return None
    with connect(repository) as client:
        jobs = list(islice(client.flows.jobs(flow), limit))
    rows = (
        (x.job_id, x.flow, _status(x), f"{x.time_started:%F %TZ}", x.user, _errors(x)) for x in jobs
    )
    header = ("job", "flow", "status", "started", "user", "errors")
    return say_json(jobs) if json else say_table(header, rows)


@jobs_app.command()
def show(job: JobId, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Show a job as it stands."""
    with connect(repository) as client:
        _summarize(client.flows.job(job), json)


@jobs_app.command()
def watch(job: JobId, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Follow a job to its end. Exits with 1 unless it finishes without errors."""
    with connect(repository) as client:
        _report(_follow(client, job), json)


@jobs_app.command()
def errors(job: JobId, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Print all errors of a job."""
    with connect(repository) as client:
        for each in client.flows.errors(job):
            say_json(each) if json else say(str(each))


@jobs_app.command()
def differences(
    job: JobId, json: Json = False, repository: Repository = DEFAULT_REPOSITORY
) -> None:
    """Print all values in which editors and source differ."""
    with connect(repository) as client:
        for each in client.flows.differences(job):
            say_json(each) if json else say(str(each))


@jobs_app.command()
def cancel(job: JobId, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Stop a job. The batches that it has written stay."""
    with connect(repository) as client:
        _summarize(client.flows.cancel(job), json)


def _options(assignments: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for assignment in assignments:
        path, sign, text = assignment.partition("=")
        step, _, key = path.rpartition(".")
        if not sign or key in ("", "stepOptions"):
            problem = f"Expected KEY=VALUE or STEP.KEY=VALUE, not {assignment!r}."
            raise InvalidArgumentException(problem).at("--option")
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            value = text
        own = options.setdefault("stepOptions", {}).setdefault(step, {}) if step else options
        own[key] = value
    return options


def _follow(client: Client, job_id: str) -> Job:
    with ExitStack() as bar:
        shown = 0
        for job in client.flows.watch(job_id):
            for step in job.step_responses[-1:]:
                if step.step_number != shown:
                    bar.close()
                    shown = step.step_number
                    report = bar.enter_context(progress(f"Step {shown}, {step.name}"))
                report(step.done_items, step.total_items)
    return job


def _report(job: Job, json: bool) -> None:
    _summarize(job, json)
    if job.status is not JobStatus.FINISHED:
        raise typer.Exit(1)


def _summarize(job: Job, json: bool) -> None:
    if json:
        return say_json(job)
    rows = (
        (
            *(x.step_number, x.name, _words(x.status), x.total_items, x.successful_items),
            *(x.failed_items, x.skipped_items, x.written_documents, x.retired_documents),
        )
        for x in job.step_responses
    )
    say_table(_HEADER, rows)
    listed = [error for step in job.step_responses for error in step.errors]
    for error in listed:
        say(str(error))
    if _errors(job) > len(listed):
        say(f"All {_errors(job):,} errors: treering jobs errors {job.job_id}")
    _say_differences(job)
    if job.preview:
        for kind, tally in msgspec.structs.asdict(job.preview).items():
            more = ", …" if tally.count > len(tally.sample) else ""
            sample = f" ({', '.join(tally.sample)}{more})" if tally.sample else ""
            say(f"Entities that would be {kind}: {tally.count:,}{sample}")
    return say(f"Job {job.job_id} of {job.flow}: {_status(job)}.")


def _say_differences(job: Job) -> None:
    listed = [each for step in job.step_responses for each in step.differences]
    if count := sum(each.difference_count for each in job.step_responses):
        say(f"Values in which editors and source differ: {count:,}")
    for each in listed:
        say(str(each))
    if count > len(listed):
        say(f"All of them: treering jobs differences {job.job_id}")


def _status(job: Job) -> str:
    return _words(job.status) + (" (dry run, nothing written)" if job.dry_run else "")


def _errors(job: Job) -> int:
    return sum(each.error_count for each in job.step_responses)


def _words(status: str) -> str:
    return snake_case(status).replace("_", " ")
