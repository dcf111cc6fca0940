"""The client's methods for importing and exporting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import IO

from treering.client.core import CoreClient, Progress
from treering.client.depth import carrying_depth
from treering.client.sending import (
    Sent,
    new_request_id,
    refuse_in_catch_up_hooks,
)
from treering.model.identifiers import LIVE
from treering.v1 import event_service_pb2 as events_pb


class Transferring(CoreClient):
    def import_events(
        self,
        file: IO[bytes],
        workspace_name: str = LIVE,
        regenerate_event_ids: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> Sent:
        """Load events.jsonl into an empty root workspace, all or nothing."""
        return self._import(file, {}, workspace_name, regenerate_event_ids, on_progress)

    def _import(
        self,
        file: IO[bytes],
        others: Mapping[str, bytes],
        workspace_name: str,
        regenerate_event_ids: bool,
        on_progress: Progress,
    ) -> Sent:
        from treering.client import exchange

        refuse_in_catch_up_hooks()
        first = events_pb.ImportEventsRequest(
            repository=self.repository,
            workspace_name=workspace_name,
            request_id=carrying_depth(new_request_id()),
            regenerate_event_ids=regenerate_event_ids,
        )
        for response in exchange.upload(self._writer, self._events, first, file, others):
            on_progress(response.events, response.total_events)
        self._note_position(response.position)
        return Sent(response.position, response.events)

    def export_events(self, workspace_name: str = LIVE) -> Iterator[bytes]:
        """The pieces of events.jsonl."""
        from treering.client import exchange

        request = events_pb.ExportEventsRequest(
            repository=self.repository, workspace_name=workspace_name
        )
        return exchange.download(self._writer, self._events, request)

    def import_folder(
        self,
        folder: str | PathLike[str],
        workspace_name: str = LIVE,
        regenerate_event_ids: bool = False,
        on_progress: Progress = lambda done, total: None,
    ) -> Sent:
        """As `import_events`, for Neos's export folder with its sites, assets and variants."""
        from treering._wire.export_format import EVENTS_FILE
        from treering.client import export_files

        others = self._waiting.on_disk(export_files.files_beside_events, Path(folder))
        with Path(folder, EVENTS_FILE).open("rb") as file:
            return self._import(file, others, workspace_name, regenerate_event_ids, on_progress)

    def export_file(self, file: str | PathLike[str], workspace_name: str = LIVE) -> None:
        """Write events.jsonl. The file is replaced only when the export is whole."""
        from treering.client import export_files

        export_files.write_file(self.export_events(workspace_name), Path(file), self._waiting)

    def export_folder(self, folder: str | PathLike[str], workspace_name: str = LIVE) -> None:
        """Write a new folder as Neos reads it, without the assets' bytes."""
        from treering.client import export_files

        export_files.write_folder(self.export_events(workspace_name), Path(folder), self._waiting)
