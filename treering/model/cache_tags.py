"""The tags by which reads and flushes meet. A tag is safe in an HTTP header.

Those of whole aggregates and workspaces are here; `point_tags` and `url_tags` have the others.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache, partial

from treering import limits
from treering.model import point_tags, url_tags
from treering.model.coarsening import Coarser, coarsened, fit
from treering.model.point_tags import Step


class TagKind(StrEnum):
    """Says when a tag of this kind is flushed, whichever point the change is at."""

    # The aggregate changed in any way.
    NODE = "Node"
    # The aggregate appeared, went, or got another place, name, variant, tag or permissions.
    PLACE = "Place"
    # The aggregate came to a point, or got other permissions.
    ARRIVAL = "Arrival"
    # A child of the aggregate changed in any way, came or went.
    CHILD_OF = "ChildOf"
    # An aggregate of exactly this type changed.
    NODE_TYPE = "NodeType"
    # With every PLACE, and with every NODE.
    ANY_PLACE = "AnyPlace"
    ANY_NODE = "AnyNode"
    # The workspace as a whole changed. Every read of it carries this.
    WORKSPACE = "Workspace"


# A tag of one of these kinds goes on with its workspace's scope.
CONTENT_KINDS = frozenset({*TagKind, *point_tags.KINDS})
# Beyond this many in one flush, a cache is better off dropping all of the workspace.
MOST_FLUSHED = 30_000
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def everything_tag(repository: str) -> str:
    """Carried by every read."""
    return f"Everything_{repository}"


def workspace_list_tag(repository: str) -> str:
    """Flushed with every request, since any change can make a workspace outdated."""
    return f"Workspaces_{repository}"


def permissions_tag(repository: str) -> str:
    """Flushed when a request may have changed who sees which documents, in any workspace."""
    return f"Permissions_{repository}"


def past_tag(repository: str) -> str:
    """Carried by reads of the past, which only an erasure can change."""
    return f"Past_{repository}"


def asset_usage_tag(repository: str, asset_id: str = "") -> str:
    """Flushed when a value with this asset is written; without one, for each new workspace."""
    return f"AssetUsage_{repository}_{safe(asset_id)}".removesuffix("_")


class WorkspaceTags:
    def __init__(self, repository: str, workspace_name: str) -> None:
        name = f"{workspace_name}@{repository}".encode(errors="replace")
        self.scope = hashlib.sha1(name, usedforsecurity=False).hexdigest()[:12]
        self.whole = self.tag(TagKind.WORKSPACE)
        self._node = self.prefix(TagKind.NODE)

    def of_aggregates(self, ids: Iterable[str]) -> list[str]:
        """For ids that an event names, which are `safe` as they are."""
        return [self._node + id_ for id_ in ids]

    def tag(self, kind: TagKind, subject: str = "") -> str:
        return self.prefix(kind) + safe(subject) if subject else f"{kind}_{self.scope}"

    def prefix(self, kind: TagKind) -> str:
        """A subject that is `safe` completes it."""
        return f"{kind}_{self.scope}_"


tags_of_workspace = lru_cache(maxsize=1024)(WorkspaceTags)


def safe(subject: str) -> str:
    cut = subject[: limits.NAME_LENGTH]
    return _UNSAFE.sub("_", cut.replace(":", "-")) if _UNSAFE.search(cut) else cut


class Dependencies:
    """What one or more reads rest on."""

    def __init__(self, repository: str) -> None:
        self._repository = repository
        self.lists_workspaces = False
        # For those that come ready made.
        self.other_tags: set[str] = set()

    def workspace(self, workspace_name: str) -> WorkspaceTags:
        """Which is read, and so is rested on as a whole."""
        workspace = tags_of_workspace(self._repository, workspace_name)
        self.other_tags.add(workspace.whole)
        return workspace

    def add(self, workspace_name: str, kind: TagKind, subjects: Iterable[str] = ("",)) -> None:
        workspace = self.workspace(workspace_name)
        self.other_tags.update(workspace.tag(kind, subject) for subject in subjects)

    def tags(self) -> list[str]:
        tags = {everything_tag(self._repository), *self.other_tags}
        if self.lists_workspaces:
            tags.add(workspace_list_tag(self._repository))
        return within_limits(tags)


def within_limits(tags: set[str]) -> list[str]:
    """Sorted; if there are too many, coarser ones that are flushed whenever they would be."""
    if not fit(tags):
        tags = coarsened(tags, _STEPS)
    if not fit(tags):
        # Too many workspaces or assets.
        repositories = [x.partition("_")[2] for x in tags if x.startswith(everything_tag(""))]
        tags = {x for x in tags if x.partition("_")[0] not in _FLUSHED_BY_THE_GRAPH}
        tags.update(map(workspace_list_tag, repositories))
    return sorted(tags)


def _in_the_tree(step: Step, tag: str) -> str | None:
    return url_tags.coarser(tag, step) or point_tags.coarser(tag, step)


def _in_the_workspace(replaced: frozenset[str], by: TagKind, tag: str) -> str | None:
    kind, _, rest = tag.partition("_")
    return f"{by}_{rest.partition('_')[0]}" if kind in replaced else None


_FLUSHED_BY_THE_GRAPH = {*CONTENT_KINDS, "AssetUsage"}
_OF_PLACES = frozenset({TagKind.PLACE, TagKind.ARRIVAL})
_as_any_place = partial(_in_the_workspace, _OF_PLACES, TagKind.ANY_PLACE)
_STEPS: tuple[tuple[Coarser, int], ...] = (
    # Large groups first: a long menu must not cost a page the exactness of its few references.
    *((partial(_in_the_tree, step), 6) for step in Step if step < Step.ANY_PLACE),
    (url_tags.coarsest, 48),
    (_as_any_place, 48),
    *((partial(_in_the_tree, step), 2) for step in Step),
    (url_tags.coarsest, 2),
    (_as_any_place, 2),
    (partial(_in_the_workspace, CONTENT_KINDS - {TagKind.WORKSPACE}, TagKind.ANY_NODE), 2),
)
