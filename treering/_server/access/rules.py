"""The right that each RPC needs. One that is not listed here is refused to every token."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from treering._server.access.anonymous import require_for_visitors
from treering._server.access.rights import Access, Identity, Right
from treering._server.access.tokens import needs_token
from treering._wire.queries import QUERIES
from treering.errors import PermissionDenied
from treering.model.identifiers import LIVE
from treering.model.queries import Graph

# Raises `PermissionDenied`. Of a stream of requests, it gets the first.
Rule = Callable[[Identity, Any], None]


def _access(identity: Identity, request: Any) -> Access:
    return identity.access(getattr(request, "scope", request).repository)


def _in_its_workspace(right: Right, identity: Identity, request: Any) -> None:
    _access(identity, request).require(
        right, getattr(request, "scope", request).workspace_name or LIVE
    )


def _somewhere(right: Right, identity: Identity, request: Any) -> None:
    """The servicer goes on to check the workspaces involved, or shows only those allowed."""
    if not (access := _access(identity, request)).has_somewhere(right):
        raise access.lacks(right, "in this repository")


def _everywhere(right: Right, identity: Identity, request: Any) -> None:
    if not (access := _access(identity, request)).has_everywhere(right):
        raise access.lacks(right, "for the whole repository")


def _as_its_subscriber(identity: Identity, request: Any) -> None:
    _somewhere(Right.SUBSCRIBE, identity, request)
    if not (request.subscriber in identity.subscribers or _access(identity, request).is_admin):
        raise PermissionDenied(
            f"The token {identity.name!r} may not act as the subscriber "
            f"{request.subscriber!r:.80}. Use its own name, or list this in its `subscribers`."
        )


def _as_an_editor(identity: Identity, request: Any) -> None:
    """For what shows the states within a publish, which a visitor has never been able to read."""
    _READ_WORKSPACE(identity, request)
    access = _access(identity, request)
    if not any(map(access.has_somewhere, (Right.WRITE, Right.PUBLISH, Right.EVENTS))):
        raise access.lacks(Right.WRITE, "in this repository")


def _in_any_repository(right: Right, identity: Identity, request: Any) -> None:
    """For a stream whose requests each name their repository, and are each checked."""
    if not any(each.has_somewhere(right) for each in identity.repositories.values()):
        raise PermissionDenied(
            f"The token {identity.name!r} lacks the right `{right}`.", right=right
        )


_READ_WORKSPACE = partial(_in_its_workspace, Right.READ)
_WRITE_WORKSPACE = partial(_in_its_workspace, Right.WRITE)
_READ = partial(_somewhere, Right.READ)
_WRITE = partial(_somewhere, Right.WRITE)
_WRITE_EVERYWHERE = partial(_everywhere, Right.WRITE)
_EVENTS = partial(_everywhere, Right.EVENTS)
_ADMIN = partial(_everywhere, Right.ADMIN)

RULES: dict[str, dict[str, Rule]] = {
    "CommandService": {
        "Send": _WRITE,
        "SendEach": _WRITE,
        "SendStream": partial(_in_any_repository, Right.WRITE),
        "GetWriterStatus": _ADMIN,
        "ClearCommandHookErrors": _ADMIN,
    },
    "StoryService": {"ExplainRequest": _EVENTS},
    "EffectService": {"ExplainEffects": _EVENTS},
    "EventService": {
        "GetHead": _READ,
        "GetStamp": _READ,
        "StreamEvents": _EVENTS,
        "ListNodeEvents": _EVENTS,
        "ExportEvents": _EVENTS,
        "ImportEvents": _ADMIN,
        "RegisterAssetVariants": _WRITE_EVERYWHERE,
    },
    "GoingBackService": {"Restore": _WRITE_WORKSPACE, "Undo": _WRITE},
    "PageService": {"ListPageHistory": _as_an_editor},
    "TrashService": {
        "ListTrash": _READ_WORKSPACE,
        "RestoreFromTrash": _WRITE_WORKSPACE,
        "EmptyTrash": _WRITE_WORKSPACE,
    },
    "MigrationService": {
        "ListMigrations": _READ,
        "BeginMigration": _WRITE,
        "ListLateChanges": _WRITE,
        "AmendMigration": _WRITE,
    },
    "ErasureService": {"Erase": _ADMIN},
    "FlowService": {
        "ListFlows": _WRITE,
        "StartJob": _WRITE,
        "GetJob": _WRITE,
        "WatchJob": _WRITE,
        "ListJobs": _WRITE,
        "CancelJob": _WRITE,
        "ListJobErrors": _WRITE,
        "ListJobBatches": _WRITE,
        "ListJobDifferences": _WRITE,
        "FindDocuments": _READ,
        "Unmerge": _WRITE,
    },
    "ScheduleService": {
        "ScheduleRequest": _WRITE,
        "GetScheduledRequest": _WRITE,
        "ListScheduledRequests": _WRITE,
        "CancelScheduledRequest": _WRITE,
        "DismissRefusals": _WRITE,
        "GetScheduleBacklog": _ADMIN,
    },
    "QueryService": {
        # What belongs to no workspace: their list, node types, dimensions and points.
        each.rpc.name: _READ if each.interface is Graph else _READ_WORKSPACE
        for each in QUERIES.values()
    }
    | {"FindIntegrityViolations": _EVENTS},
    "ReadService": {"Read": _READ_WORKSPACE, "QueryEach": _READ},
    "UrlService": {
        "ResolveUrl": _READ_WORKSPACE,
        "FindUrl": _READ_WORKSPACE,
        "FindUrls": _READ_WORKSPACE,
        "ListUrls": _READ_WORKSPACE,
        "FindTranslations": _READ_WORKSPACE,
        "FindUrlConflicts": _READ_WORKSPACE,
    },
    "ModelService": {"GetModelSource": _READ, "ListNodeStructures": _READ_WORKSPACE},
    "AssetService": {"FindAssetUsages": _READ},
    "FlushService": {"StreamFlushes": _READ, "PublishFlush": _WRITE_EVERYWHERE},
    "SubscriptionService": {
        "WaitForPosition": _READ,
        "ListSubscriptions": _ADMIN,
        "ReplaySubscription": _ADMIN,
        "ReactivateSubscription": _ADMIN,
        "ClearHookErrors": _ADMIN,
    },
    "QueueService": {
        "Trigger": _WRITE_EVERYWHERE,
        "Subscribe": _as_its_subscriber,
        "Unsubscribe": _as_its_subscriber,
        "Pull": _as_its_subscriber,
        "Acknowledge": _as_its_subscriber,
        "Fail": _as_its_subscriber,
        "ExtendLease": _as_its_subscriber,
        "GetQueueSummary": _ADMIN,
        "ListItems": _ADMIN,
        "GetItem": _ADMIN,
        "RetryItems": _ADMIN,
        "DropItems": _ADMIN,
        "ResumeSubscriber": _ADMIN,
    },
}


def rule_for(service: str, method: str) -> Rule:
    rule = RULES.get(service, {}).get(method, _refuse)

    def check(identity: Identity, request: Any) -> None:
        if not identity.is_anonymous:
            return rule(identity, request)
        require_for_visitors(request)
        try:
            rule(identity, request)
        except PermissionDenied:
            raise needs_token("Reading this workspace") from None

    return check


def _refuse(identity: Identity, request: Any) -> None:
    raise PermissionDenied("No right allows this call.")
