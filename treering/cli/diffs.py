"""A workspace's changes as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from treering.cli.output import local_time
from treering.cli.pages import attribution
from treering.model.changes import NodeChange
from treering.model.pages import VALUE_EDITS, PageDiff, UnpublishedChange
from treering.model.values import brief


def page_lines(pages: Iterable[PageDiff]) -> Iterator[str]:
    for page in pages:
        when = f"  last at {local_time(page.last_changed_at)}" if page.last_changed_at else ""
        yield f"page {page.page_id}  {', '.join(page.authors)}{when}".rstrip()
        yield from (f"    {line}" for line in change_lines(page.changes))


def change_lines(changes: Iterable[UnpublishedChange]) -> Iterator[str]:
    for each in changes:
        change, node = each.change, each.change.node
        yield f"{', '.join(change.kinds)}  {node.id}  {node.node_type_name}  {node.point}"
        setters = {x.name: f"  ({attribution(x)})" for x in each.edits if x.kind in VALUE_EDITS}
        for name, difference in _differences(change):
            yield f"    {name}: {difference}{setters.get(name, '')}"
        for edit in (x for x in each.edits if x.kind not in VALUE_EDITS):
            yield f"    {f'{edit.kind} {edit.name}'.rstrip()} by {attribution(edit)}"


def differences(change: NodeChange) -> Iterator[str]:
    return (f"{name}: {difference}" for name, difference in _differences(change))


def _differences(change: NodeChange) -> Iterator[tuple[str, str]]:
    before, after = change.before, change.after
    if after is None:
        return
    for name in change.properties:
        old = f"{brief(before.properties.get(name))} → " if before else ""
        yield name, f"{old}{brief(after.properties.get(name))}"
    for name in change.references:
        old_targets, new_targets = (
            [x.target for x in n.references if x.name == name] if n else [] for n in (before, after)
        )
        yield name, f"{brief(old_targets)} → {brief(new_targets)}"
    for field in ("parent_id", "name", "node_type_name", "origin", "tags") if before else ():
        if (was := getattr(before, field)) != (now := getattr(after, field)):
            yield f"({field.replace('_', ' ')})", f"{brief(was)} → {brief(now)}"
