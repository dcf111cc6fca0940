"""The RPC of ErasureService."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Mapping

from command_service.erasure.events import StoredEvents
from command_service.erasure.runner import Eraser
from command_service.erasure.schedule import is_scheduled
from command_service.erasure.steps import Assignment
from command_service.erasure.trail import Trail, spellings
from command_service.repository import require_label
from treering import limits
from treering._server.config.configuration import pick_repository
from treering._server.graph.records import LATEST
from treering._server.postgres.connections import Database
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering.errors import (
    InvalidArgumentException,
    LimitExceeded,
    NodeAggregateCurrentlyDoesNotExist,
    ServiceUnavailable,
)
from treering.model.documents import COLLECTIONS, METADATA, PERMISSIONS
from treering.model.erasure import ERASED, ErasureReport, reference_property
from treering.model.identifiers import Name
from treering.model.queue import depth_of
from treering.model.values import parse, storable, suggestion
from treering.v1 import erasure_service_pb2 as pb

ERASURE_SERVICE = pb.DESCRIPTOR.services_by_name["ErasureService"]

_IDS = uuid.UUID("0b7f6f0e-52c1-4d59-8f43-6a1c9d27e5b8")
_POLL_SECONDS = 0.05
_REASON_LENGTH = 1_000


class ErasureServicer:
    def __init__(
        self, erasers: Mapping[str, Eraser], database: Database, stopping: asyncio.Event
    ) -> None:
        self._erasers = erasers
        self._database = database
        self._stopping = stopping

    async def erase(self, request: pb.EraseRequest, call: Call) -> pb.EraseResponse:
        eraser = pick_repository(self._erasers, request.repository)
        require_label("request_id", request.request_id)
        assignment = _assignment(request, call.identity.author(request.author))
        # Not the id itself, which may hold the name of a token.
        own_id = call.identity.own_id(request.request_id)
        id_ = str(uuid.uuid5(_IDS, own_id) if own_id else uuid.uuid4())
        if request.dry_run or not await asyncio.to_thread(eraser.progress, id_):
            await asyncio.to_thread(self._require_known, eraser, assignment)
        if request.dry_run:
            report = await asyncio.to_thread(eraser.dry_run, assignment)
        else:
            await asyncio.to_thread(eraser.accept, id_, assignment)
            report = await self._report_of(eraser, id_)
        return to_message(report, pb.EraseResponse())

    async def _report_of(self, eraser: Eraser, id_: str) -> ErasureReport:
        while not self._stopping.is_set():
            await asyncio.sleep(_POLL_SECONDS)
            if not (progress := await asyncio.to_thread(eraser.progress, id_)):
                raise ServiceUnavailable("The database has lost the erasure. Ask for it again.")
            report, has_ended = progress
            if has_ended:
                return report
        raise ServiceUnavailable(
            "The command service is shutting down. The erasure goes on when one is running."
        )

    def _require_known(self, eraser: Eraser, assignment: Assignment) -> None:
        """A slip must not pass for an erasure that had nothing to do."""
        known = _declared_names(eraser)
        with self._database.borrow() as connection:
            events = StoredEvents(connection, eraser.repository.id)
            for id_ in assignment.node_aggregate_ids:
                first = next(events.of_node(id_, 0, LATEST), None)
                has_existed = first and "nodeAggregateId" in first.payload
                if not (has_existed or is_scheduled(connection, eraser.repository.id, id_)):
                    raise NodeAggregateCurrentlyDoesNotExist(
                        f"No workspace has ever had a node {id_!r:.80}.", node_aggregate_id=id_[:80]
                    )
                if not known.issuperset(assignment.properties):
                    trail = Trail(id_)
                    for event in events.of_node(id_, 0, LATEST):
                        trail.read(event)
                    known.update(x for path, _ in trail.atoms for x in (*spellings(path[0]), *path))
        if unknown := next((each for each in assignment.properties if each not in known), None):
            raise InvalidArgumentException(
                f"No node type declares {unknown!r}, and the history of these nodes has no value "
                f"for it.{suggestion(unknown, known)}"
            )


def _declared_names(eraser: Eraser) -> set[str]:
    names: set[str] = set()
    for node_type in eraser.model.node_types.values():
        names.update(node_type.properties)
        for name, reference in node_type.references.items():
            names.update(
                y for x in reference.properties for y in spellings(reference_property(name, x))
            )
    return names


def _assignment(request: pb.EraseRequest, author: str) -> Assignment:
    ids, names = list(request.node_aggregate_ids), list(request.properties)
    if max(len(ids), len(names)) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One erasure may name {limits.PAGE_ITEMS:,} nodes or properties.")
    if len(request.reason) > _REASON_LENGTH:
        raise LimitExceeded(f"The reason may have {_REASON_LENGTH:,} characters at most.")
    require_label("author", author)
    if not request.reason.strip():
        raise InvalidArgumentException("Give a reason. The log keeps it in place of the values.")
    if not ids and (names or not request.author_name):
        wanted = "the nodes that are to lose these properties" if names else "a node or an author"
        raise InvalidArgumentException(f"Name {wanted}.")
    if request.author_name == ERASED:
        raise InvalidArgumentException(f"{ERASED} stands for a name that is gone already.")
    if staying := next((x for x in names if x in (PERMISSIONS, COLLECTIONS, METADATA)), None):
        raise InvalidArgumentException(
            f"{staying} cannot be erased by itself, since it decides who sees the document."
        )
    return Assignment(
        node_aggregate_ids=tuple(dict.fromkeys(map(storable, ids))),
        properties=tuple(dict.fromkeys(parse(storable(names), list[Name]))),
        author_name=storable(request.author_name),
        reason=storable(request.reason),
        author=author,
        depth=depth_of(request.request_id),
    )
