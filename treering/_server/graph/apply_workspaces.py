"""How events create, fork and remove workspaces."""

from __future__ import annotations

from msgspec.structs import replace

from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.renewing import renew
from treering._server.graph.unit_of_work import UnitOfWork
from treering.errors import EventCannotBeApplied
from treering.model import events as e
from treering.model.renewals import Renewal


def existing_workspace(graph: UnitOfWork, name: str | None) -> WorkspaceRecord:
    if name is None or (workspace := graph.workspace(name)) is None:
        raise EventCannotBeApplied(f"The workspace {name!r} does not exist.")
    return workspace


def apply_to_workspaces(graph: UnitOfWork, event: e.WorkspaceEvent, position: int) -> None:
    name = event.workspace_name
    match event:
        case e.RootWorkspaceWasCreated():
            base = None
        case e.WorkspaceWasCreated() | e.WorkspaceBaseWorkspaceWasChanged():
            base = existing_workspace(graph, event.base_workspace_name)
        case e.WorkspaceWasForkedAnew(held_back=True, renewal=Renewal() as renewal):
            below = existing_workspace(graph, name)
            assert below.set_aside is not None
            renew(graph, below.set_aside, below, renewal, position)
            return
        case e.WorkspaceWasHeldBack() | e.WorkspaceWasForkedAnew(held_back=True):
            held = _held_back(existing_workspace(graph, name), event, position)
            graph.put_workspace(position, name, held)
            return
        case e.WorkspaceWasForkedAnew():
            base = existing_workspace(graph, existing_workspace(graph, name).base_name)
        case _:
            graph.put_workspace(position, name, None)
            return
    if base and not base.forked_since_change:
        graph.put_workspace(position, base.name, replace(base, forked_since_change=True))
    if base and isinstance(event, e.WorkspaceWasForkedAnew) and event.renewal:
        renew(graph, existing_workspace(graph, name), base, event.renewal, position)
        return
    workspace = WorkspaceRecord(
        name=name,
        base_name=base.name if base else None,
        content_stream_id=event.new_content_stream_id,
        stream=position,
        inherited=base.layers(position) if base else (),
    )
    graph.put_workspace(position, name, workspace)


def _held_back(
    old: WorkspaceRecord, event: e.WorkspaceWasHeldBack | e.WorkspaceWasForkedAnew, position: int
) -> WorkspaceRecord:
    """What is published goes into one stream below its own, however often that happens."""
    is_done = isinstance(event, e.WorkspaceWasForkedAnew)
    return WorkspaceRecord(
        name=old.name,
        base_name=old.base_name,
        content_stream_id=event.new_content_stream_id,
        stream=old.inherited[0].stream if old.is_held_back else position,
        inherited=old.layers(position) if is_done else old.fork,
        is_held_back=is_done,
        set_aside=None if is_done else old,
    )
