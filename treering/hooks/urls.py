"""What the hooks of the projection `urls` get beyond those of `contentGraph`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Protocol

from treering.hooks.catch_up import CompletedRequest
from treering.model.identifiers import LIVE
from treering.model.urls import UrlChange


class RoutedRequest(CompletedRequest, Protocol):
    """The argument of their `on_after_request`. Their `context.state` is live's `Urls`."""

    def routed_workspaces(self) -> Mapping[str, bool]:
        """Those in which URLs may have changed, each with whether it has changed as a whole."""

    def url_changes(
        self, workspace_name: str = LIVE, reordered: bool = False
    ) -> Iterator[UrlChange]:
        """Net, for each page and point, descendants included. Computed as they are read.

        With `reordered`, also the pages that only got another place among their siblings.
        """
