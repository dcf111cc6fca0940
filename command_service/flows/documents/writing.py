"""Under the repository's lock: the commands that turn what is stored into what is wanted."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.flows.documents.changes import Change, checked
from command_service.flows.documents.editors_work import BEFORE_HIDING, EditorsWork
from command_service.flows.documents.entities import (
    Disagreement,
    EntityWriter,
    changes_since,
    changes_to,
    variants_of,
)
from command_service.flows.documents.last_source import LAST_SOURCE, Supplier, Supply, same
from command_service.flows.documents.loads import as_metadata, combined, loads_of
from command_service.flows.documents.merged_edits import shared_out
from command_service.flows.documents.nodes import (
    MASTERING,
    MASTERING_PREFIX,
    MISSING,
    entity_type_of,
    is_hidden,
    is_incomplete,
)
from command_service.flows.documents.replaced import REPLACED, Replaced
from command_service.log.transaction import Transaction
from command_service.writing.handling import CommandHandler
from treering._server.graph.leaves import prefetch_leaves
from treering._server.graph.prefetching import prefetch
from treering._server.graph.records import Aggregate
from treering._server.graph.source import require_workspace
from treering.errors import InvalidArgumentException
from treering.flows import Content, document_id
from treering.hooks.command import Caller
from treering.model import commands as c
from treering.model import documents as n
from treering.model.node_types import NodeType
from treering.model.points import Point

# Metadata that only this writer changes.
_KEPT = (LAST_SOURCE, REPLACED)
_JOB_STAMP = "createdByJob"
STAMPS = ("createdOn", "createdBy", "createdInFlow", "createdByStep", _JOB_STAMP)


@dataclass(frozen=True)
class Policy:
    # Headers that differ in every job, and so do not count as a change.
    stamped_headers: Collection[str] = ()
    # Otherwise a document keeps the collections and metadata that mastering gave it.
    owns_mastering: bool = False
    # Entities as the step read them. Values that it left as they were are not written back,
    # because an editor may have changed them since.
    read: Mapping[str, Content] = field(default_factory=dict)
    # The step, and its own output by workspace and URI. The rest is what its code has saved
    # through `database`. Both are written around editors' work.
    supplier: Supplier | None = None
    supplied: Collection[tuple[str, str]] = ()


class DocumentWriter:
    def __init__(
        self,
        transaction: Transaction,
        handler: CommandHandler,
        author: str,
        policy: Policy,
        caller: Caller | None = None,
        is_confined: bool = False,
    ) -> None:
        """A confined caller changes only the documents that its roles may read."""
        # Those of refused changes too.
        self.disagreements: list[Disagreement] = []
        self._transaction = transaction
        self._model = transaction.model
        self._handler = handler
        self._caller = Caller(
            author=author,
            request_id=transaction.request_id,
            dry_run=bool(caller and caller.dry_run),
            token_name=caller.token_name if caller else "",
            roles=caller.roles if caller else frozenset(),
        )
        self._guard = DocumentGuard(transaction, self._caller) if is_confined else None
        self._policy = policy
        # Not a method: a circle through those who hold it would keep whole batches in memory.
        self._send = partial(_send, handler, transaction, self._caller, self._guard)
        self._editors: dict[str, EditorsWork] = {}

    def prefetch(self, changes: Iterable[Change]) -> None:
        documents = (each for each in changes if isinstance(each, tuple))
        named = {(workspace, document_id(str(x.uri))): x for workspace, x in documents}
        prefetch(self._transaction.graph, named)
        # A document that is deleted or merged gives up its children.
        leaving = (key for key, x in named.items() if x.delete or self._policy.owns_mastering)
        prefetch_leaves(self._transaction.graph, leaving)

    def apply(self, changes: Iterable[Change]) -> int:
        """Returns how many documents differed. An incomplete one counts when it is completed."""
        written, since = 0, self._transaction.position
        for change in changes:
            if self._guard:
                self._guard.start_anew()
            if isinstance(change, tuple):
                before = self._transaction.position
                self._write(change[0], checked(change[1]))
                written += self._transaction.position > before and not is_incomplete(change[1])
            else:
                self._send(change)
        self._handler.conclude(self._transaction, self._caller, since)
        return written

    def _find(self, workspace: str, id_: str) -> Aggregate | None:
        graph = self._transaction.graph
        return graph.view(require_workspace(graph, workspace)).aggregate(id_)

    def _write(self, workspace: str, content: Content) -> None:
        id_, start = document_id(content.uri), self._transaction.position
        stored = self._find(workspace, id_)
        if self._guard:
            if stored and _is_own_output(stored, content):
                self._guard.allow(workspace, [id_])
            # Before comparing, since even to find it unchanged would tell its values.
            self._guard.require_readable(workspace, [id_])
        if workspace not in self._editors:
            self._editors[workspace] = EditorsWork(self._transaction, workspace, self._send)
        editors = self._editors[workspace]
        if content.delete:
            if stored:
                if heirs := editors.hand_on(stored):
                    self._hand_on_values(workspace, stored, heirs)
                self._remove(workspace, stored)
            return
        old = _document_of(stored)
        new = self._document_properties(content, old)
        if not stored and not (content.item and (workspace, content.uri) in self._policy.supplied):
            # No item yields it, so none can cease to. It may be an archived copy.
            new[n.METADATA] |= as_metadata(
                replace(x, through="") for x in loads_of(new[n.METADATA])
            )
        if stored:
            new[n.METADATA] |= editors.prepare(stored, new)
        if content.value is not None:
            self._write_value(workspace, content, stored, new)
        elif stored is None:
            raise InvalidArgumentException(f"{content.uri} is new, so it needs a value.")
        # A change to an entity's own values renews its stamps too.
        is_changed = self._transaction.position > start or self._differs(new, old)
        if stored and is_changed:
            self._set(workspace, id_, stored.origins[-1], new)
        elif stored and (last := new[n.METADATA].get(LAST_SOURCE)):
            metadata = old.get(n.METADATA, {}) | {LAST_SOURCE: last}
            self._set(workspace, id_, stored.origins[-1], {n.METADATA: metadata})
        if is_hidden(new[n.COLLECTIONS]) and not is_hidden(old.get(n.COLLECTIONS, ())):
            editors.hide(id_)

    def _document_properties(self, content: Content, old: Mapping[str, Any]) -> dict[str, Any]:
        collections, metadata = set(content.context.collections), content.context.metadata
        loads = combined(loads_of(old.get(n.METADATA, {})), loads_of(metadata))
        metadata = _without(metadata, [BEFORE_HIDING, *_KEPT]) | as_metadata(loads)
        metadata |= {k: v for k, v in old.get(n.METADATA, {}).items() if k in _KEPT}
        if any(each.missing for each in loads):
            collections.add(MISSING)
        if not self._policy.owns_mastering:
            collections = {x for x in collections if not x.startswith(MASTERING_PREFIX)}
            collections |= {x for x in old.get(n.COLLECTIONS, ()) if x.startswith(MASTERING_PREFIX)}
            metadata = _without(metadata, [MASTERING])
            metadata |= {k: v for k, v in old.get(n.METADATA, {}).items() if k == MASTERING}
        parts = old.get(n.ENVELOPE) if content.value is None else content.envelope
        if content.value and entity_type_of(content.instance, self._model.node_types):
            info = _without(content.instance["info"], ("parent", "point"))
            parts = content.envelope | {"instance": {"info": info}}
        return {
            n.URI: content.uri,
            n.COLLECTIONS: sorted(collections),
            n.PERMISSIONS: content.context.permissions,
            n.METADATA: metadata,
            n.ENVELOPE: parts,
        }

    def _differs(self, new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
        def unstamped(properties: Mapping[str, Any]) -> list[Any]:
            parts = properties.get(n.ENVELOPE) or {}
            return [
                [properties.get(name) for name in (n.COLLECTIONS, n.PERMISSIONS)],
                _without(properties.get(n.METADATA), (*STAMPS, LAST_SOURCE)),
                _without(parts, ["headers"]),
                _without(parts.get("headers"), self._policy.stamped_headers),
            ]

        return not same(unstamped(new), unstamped(old))

    def _write_value(
        self, workspace: str, content: Content, stored: Aggregate | None, document: dict[str, Any]
    ) -> None:
        """Adds what a step has given to the document's metadata."""
        title = entity_type_of(content.instance, self._model.node_types)
        node_type = self._model.node_types[title or n.RECORD_TYPE]
        if stored and stored.node_type_name != node_type.name:
            raise InvalidArgumentException(
                f"{content.uri} is a {stored.node_type_name} in {workspace!r}, and cannot become "
                f"a {node_type.name}. Give it another URI."
            )
        point = self._model.dimensions.root_generalizations()[0]
        if not title:
            if stored is None:
                self._create(workspace, node_type, None, point, document)
            return
        variants, supply = variants_of(content, node_type, point), None
        if read := stored and self._policy.read.get(content.uri):
            variants = changes_since(variants_of(read, node_type, point), variants)
        if supplier := self._policy.supplier:
            is_saved = (workspace, content.uri) not in self._policy.supplied
            supplier = supplier.saving() if is_saved else supplier
            if is_saved and stored and LAST_SOURCE in content.context.metadata:
                # Code that saves what it has read does not become the source of editors' values.
                variants = changes_to(stored, variants)
            old = _document_of(stored).get(n.METADATA, {})
            supply = Supply(supplier, content.uri, old, has_read=bool(read) or is_saved)
            for each in variants:
                supply.note(each.point, each.properties, each.sourcing)
            document[n.METADATA] |= supply.as_metadata()
            if read and not is_saved:
                document[n.METADATA] |= Replaced(read, supplier.name).after(variants)
        if stored is None:
            own = _without(variants[0].properties, node_type.references)
            parent = content.instance["info"].get("parent")
            self._create(workspace, node_type, parent, variants[0].point, own | document)
        entity = EntityWriter(workspace, content.uri, node_type, self._find, self._send)
        if stored and supply:
            entity.write_around_editors(variants, supply)
        else:
            entity.write(variants)
        self.disagreements += entity.disagreements

    def _create(
        self,
        workspace: str,
        node_type: NodeType,
        parent: str | None,
        point: Point,
        properties: dict[str, Any],
    ) -> None:
        self._send(
            c.CreateNodeAggregateWithNode(
                workspace_name=workspace,
                node_aggregate_id=document_id(properties[n.URI]),
                node_type_name=node_type.name,
                origin_dimension_space_point=point,
                parent_node_aggregate_id=parent or self._records_root(workspace),
                initial_property_values=properties,
            )
        )

    def _hand_on_values(self, workspace: str, merged: Aggregate, heirs: list[Aggregate]) -> None:
        node_type = self._model.node_types[merged.node_type_name]
        shares = shared_out(merged, heirs, node_type)
        for heir in heirs:
            document = _document_of(heir)
            entity = EntityWriter(workspace, document[n.URI], node_type, self._find, self._send)
            if f"{MASTERING_PREFIX}{node_type.name}-merged" in document[n.COLLECTIONS]:
                entity.take_over(merged)
            else:
                entity.repeat(shares.get(heir.id, {}))
            self.disagreements += entity.disagreements

    def _set(self, workspace: str, id_: str, origin: Point, values: dict[str, Any]) -> None:
        stored = self._find(workspace, id_)
        present = stored.nodes[origin].properties if stored else {}
        if changed := {k: v for k, v in values.items() if not same(v, present.get(k))}:
            self._send(
                c.SetNodeProperties(
                    workspace_name=workspace,
                    node_aggregate_id=id_,
                    origin_dimension_space_point=origin,
                    property_values=changed,
                )
            )

    def _remove(self, workspace: str, node: Aggregate) -> None:
        self._send(
            c.RemoveNodeAggregate(
                workspace_name=workspace,
                node_aggregate_id=node.id,
                covered_dimension_space_point=node.home(node.origins[-1]).point,
                node_variant_selection_strategy=c.NodeVariantSelectionStrategy.ALL_VARIANTS,
            )
        )

    def _records_root(self, workspace: str) -> str:
        if not self._find(workspace, n.RECORDS_ID):
            self._send(
                c.CreateRootNodeAggregateWithNode(
                    workspace_name=workspace,
                    node_aggregate_id=n.RECORDS_ID,
                    node_type_name=n.RECORDS_TYPE,
                )
            )
        return n.RECORDS_ID


def _document_of(node: Aggregate | None) -> Mapping[str, Any]:
    return node.nodes[node.origins[-1]].properties if node else {}


def _send(
    handler: CommandHandler,
    transaction: Transaction,
    caller: Caller,
    guard: DocumentGuard | None,
    command: c.Command,
) -> None:
    handler.handle(transaction, caller, [c.validated(command)], guard=guard)


def _is_own_output(stored: Aggregate, content: Content) -> bool:
    """A job may load what it cannot read, and a later row of its files may replace an earlier."""
    old, context = _document_of(stored), content.context
    job_id = context.metadata.get(_JOB_STAMP)
    return (
        bool(job_id)
        and old.get(n.METADATA, {}).get(_JOB_STAMP) == job_id
        and old.get(n.PERMISSIONS) == context.permissions
    )


def _without(values: Any, keys: Collection[str]) -> Any:
    return (
        {k: v for k, v in values.items() if k not in keys} if isinstance(values, dict) else values
    )
