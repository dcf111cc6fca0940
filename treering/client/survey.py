"""Going through a workspace, and judging each aggregate against one model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from treering.client.core import CoreClient, Progress
from treering.client.reads import Reads
from treering.client.whole import deployed_source, walk
from treering.errors import NodeTypeNotFound, PermissionDenied
from treering.model import events as e
from treering.model.content_model import ContentModel, ModelSource
from treering.model.drift.judging import child_names, findings_about, inherited_findings, value_in
from treering.model.findings import Finding
from treering.model.nodes import WorkspaceStatus
from treering.model.structures import NodeStructure
from treering.model.values import suggestion


class Survey:
    def __init__(
        self,
        client: CoreClient,
        source: ModelSource | None,
        node_type_name: str | None,
        on_progress: Progress,
    ) -> None:
        self._client = client
        self._model = ContentModel.of(client.repository, source or deployed_source(client.graph))
        self._child_names = child_names(self._model)
        self._type_name = node_type_name
        self._on_progress = on_progress

    def require_known_type(self, reads: Reads, workspace_names: Iterable[str]) -> None:
        """A misspelt one would have no findings."""
        name, declared = self._type_name, self._model.node_types
        used = (reads.content_graph(each).find_used_node_type_names() for each in workspace_names)
        if name and name not in declared and not any(name in names for names in used):
            raise NodeTypeNotFound(
                f"The node type {name!r} is neither declared nor used.{suggestion(name, declared)}"
            )

    def whole(self, reads: Reads, workspace_name: str) -> Iterator[Finding]:
        done, total = 0, reads.content_graph(workspace_name).count_all_nodes()
        for structure in walk(reads, workspace_name, child_names=self._child_names):
            yield from (replace(x, workspace_name=workspace_name) for x in self._about(structure))
            done += len(structure.nodes)
            self._on_progress(done, total)

    def pending(self, reads: Reads, draft_name: str) -> Iterator[Finding]:
        """What a draft's own changes have caused, or would bring back to a repaired base."""
        statuses = {each.name: each.status for each in reads.find_workspaces()}
        # Otherwise the base still has all that the draft has inherited.
        is_outdated = statuses.get(draft_name) is WorkspaceStatus.OUTDATED
        changed = walk(reads, draft_name, only_changed=True, child_names=self._child_names)
        for done, structure in enumerate(changed, 1):
            inherited = inherited_findings(structure, self._model)
            for finding in self._about(structure):
                if finding not in inherited or (
                    is_outdated and self._is_written_again(structure, finding, draft_name)
                ):
                    yield replace(finding, workspace_name=draft_name)
            self._on_progress(done, 0)

    def _about(self, structure: NodeStructure) -> Iterator[Finding]:
        return (x for x in findings_about(structure, self._model) if self._is_wanted(x))

    def _is_wanted(self, finding: Finding) -> bool:
        wanted, node_types = self._type_name or "", self._model.node_types
        if wanted in node_types and node_types[wanted].abstract:
            return node_types.is_of_type(finding.node_type_name, wanted)
        return not wanted or wanted == finding.node_type_name

    def _is_written_again(self, structure: NodeStructure, finding: Finding, draft: str) -> bool:
        """A form saves its unchanged fields too. Without the log, that has to be assumed."""
        if value_in(structure, finding) is None:
            return False
        try:
            history = self._client.history(structure.id, draft)
            return any(_writes(event, finding, draft) for event, _ in history)
        except PermissionDenied:
            return True


def _writes(event: e.Event, finding: Finding, workspace_name: str) -> bool:
    name, origin = finding.name, finding.dimension_space_point
    match event:
        case e.NodePropertiesWereSet() if event.workspace_name == workspace_name:
            return event.origin_dimension_space_point == origin and name in event.property_values
        case e.NodeReferencesWereSet() if event.workspace_name == workspace_name:
            is_named = any(each.reference_name == name for each in event.references)
            return is_named and origin in event.affected_source_origin_dimension_space_points
    return False
