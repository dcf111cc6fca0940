"""`treering check --model`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from treering._server.config.configuration import load_model_source
from treering.cli.output import progress, say, say_json, warn
from treering.client import Client
from treering.errors import NodeTypeNotFound, PermissionDenied
from treering.model.drift.tally import Tally
from treering.model.findings import Finding, FindingGroup, Remedy, RepairReport

_HEADINGS = {
    Remedy.REPAIR: "To repair with --fix",
    Remedy.REMOVAL: "To repair with --fix --allow-removal, which deletes content",
    Remedy.MANUAL: "To decide yourself",
}


def check_model(
    client: Client, workspace: str | None, node_type: str | None, config: Path | None, json: bool
) -> bool:
    """Whether it is clean."""
    against = load_model_source(config, client.repository) if config else None
    with progress("Checking") as report:
        found = client.drift.findings(
            workspace, node_type_name=node_type, against=against, on_progress=report
        )
        if json:
            return not _say_lines(found)
        tally = Tally(found)
    _say_findings(tally.groups)
    names = [workspace] if workspace else [each.name for each in client.graph.find_workspaces()]
    say(f"Checked {', '.join(names)}. Findings: {tally.count:,}.")
    if not workspace:
        _note_drafts(client, tally.groups)
    return not tally.count


def fix_model(
    client: Client,
    workspace: str,
    node_type: str | None,
    target: str | None,
    allow_removal: bool,
    publish: bool,
    json: bool,
) -> bool:
    """Whether nothing is left."""
    with progress("Repairing") as report:
        result = client.drift.repair(
            workspace,
            node_type_name=node_type,
            target_workspace_name=target,
            allow_removal=allow_removal,
            publish=publish,
            on_progress=report,
        )
        if json and result.left:
            where = result.draft_name or workspace
            _say_lines(client.drift.findings(where, node_type_name=node_type, on_progress=report))
    if not json:
        _say_groups(f"Repaired for {workspace}", result.repaired)
        _say_findings(result.left)
    (warn if json else say)(_outcome(result, workspace))
    try:
        pending = Tally(client.drift.findings(node_type_name=node_type, only_pending=True))
    except (PermissionDenied, NodeTypeNotFound) as refusal:
        warn(f"warning: The open drafts were not checked. {refusal}")
    else:
        _note_drafts(client, pending.groups, besides=(workspace, result.draft_name))
    return not result.left


def _outcome(result: RepairReport, workspace: str) -> str:
    repaired, left = (sum(x.count for x in each) for each in (result.repaired, result.left))
    counts = f"Repaired: {repaired:,}. Left: {left:,}."
    if name := result.draft_name:
        return (
            f"{counts} Review with `treering workspace diff {name}`, "
            f"then `treering workspace publish {name} --rebase`."
        )
    return f"{counts} Published to {workspace}." if result.published else counts


def _note_drafts(
    client: Client, groups: Iterable[FindingGroup], besides: Sequence[str | None] = ()
) -> None:
    counts, with_removals = Counter[str](), set[str]()
    for group in groups:
        example = group.examples[0]
        counts[example.workspace_name] += group.count
        if example.remedy is Remedy.REMOVAL:
            with_removals.add(example.workspace_name)
    for each in client.graph.find_workspaces():
        if each.base_name and counts[name := each.name] and name not in besides:
            warn(
                f"warning: Publishing {name} could bring the old shape to {each.base_name} "
                f"(findings: {counts[name]:,}). Rebase it, then run "
                f"`treering check --model --workspace {name} --fix --publish`."
                + " Some repairs delete content, and need --allow-removal."
                * (name in with_removals)
            )


def _say_lines(findings: Iterable[Finding]) -> int:
    count = 0
    for each in findings:
        say_json(each)
        count += 1
    return count


def _say_findings(groups: Sequence[FindingGroup]) -> None:
    for workspace, of_it in groupby(groups, key=lambda group: group.examples[0].workspace_name):
        own = list(of_it)
        for remedy, heading in _HEADINGS.items():
            _say_groups(
                f"{workspace}: {heading}", [x for x in own if x.examples[0].remedy is remedy]
            )


def _say_groups(heading: str, groups: Sequence[FindingGroup]) -> None:
    if not groups:
        return
    say(heading)
    for node_type, of_it in groupby(groups, key=lambda group: group.examples[0].node_type_name):
        say(f"  {node_type}")
        for group in of_it:
            say(f"    {group.examples[0].type}: {group.count:,}")
            for each in group.examples:
                point = f" at {each.dimension_space_point}" if each.dimension_space_point else ""
                say(f"      {each.node_aggregate_id}{point}: {each.message}")
    say("")
