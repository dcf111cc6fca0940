"""`client.flows`: starting and following jobs, and reading their documents."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc
import msgspec

from treering._wire.convert import from_message, to_message
from treering.client.depth import carrying_depth
from treering.client.peer import Peer
from treering.client.sending import Sent, new_request_id, refuse_in_catch_up_hooks
from treering.errors import InvalidArgumentException, TreeringError
from treering.flows import BatchRecord, Content, Difference, FlowDescription, ItemError, Job, Query
from treering.limits import MIB
from treering.model.values import printable, storable
from treering.v1 import flow_service_pb2 as pb
from treering.v1.flow_service_pb2_grpc import FlowServiceStub

Files = Iterable[str | os.PathLike[str]]


class Flows:
    def __init__(
        self, peer: Peer, repository: str, author: str, note_position: Callable[[int], None]
    ) -> None:
        self._peer = peer
        self._stub = FlowServiceStub(peer.channel)
        self._repository = repository
        self._author = author
        self._note_position = note_position

    def definitions(self) -> list[FlowDescription]:
        request = pb.ListFlowsRequest(repository=self._repository)
        flows = self._peer.call(self._stub.ListFlows, request).flows
        return [from_message(each, FlowDescription) for each in flows]

    def start(
        self,
        flow: str,
        files: Files = (),
        *,
        steps: Sequence[int] = (),
        options: Mapping[str, Any] | None = None,
        workspace_name: str = "",
        author: str = "",
        dry_run: bool = False,
    ) -> Job:
        """Send files and folders, and return once the job is queued.

        A dry run stores nothing, and ends with a `preview` of what it would do to entities.
        """
        refuse_in_catch_up_hooks()
        on_disk = self._peer.waiting.on_disk
        given = [files] if isinstance(files, str | os.PathLike) else files
        named = on_disk(lambda: list(_named_files(given)))
        first = pb.StartJobRequest(
            repository=self._repository,
            flow=storable(flow),
            step_numbers=steps,
            workspace_name=storable(workspace_name),
            author=storable(author or self._author),
            request_id=carrying_depth(new_request_id()),
            dry_run=dry_run,
        )
        first.options.update(storable(dict(options or {})))
        unreadable: list[InvalidArgumentException] = []

        def messages() -> Iterator[pb.StartJobRequest]:
            yield first
            for name, path in named:
                yield pb.StartJobRequest(file_name=printable(name))
                try:
                    with on_disk(io.FileIO, path) as file:
                        while data := on_disk(file.read, MIB):
                            yield pb.StartJobRequest(data=data)
                except OSError as error:
                    # Without `last`, the service drops what it has got.
                    unreadable.append(InvalidArgumentException(f"{path}: {error.strerror}."))
                    return
            yield pb.StartJobRequest(last=True)

        try:
            if on_disk(all, (path.is_file() for _, path in named)):
                return self._job(self._peer.upload(self._stub.StartJob, messages))
            # A pipe cannot be read twice. So wait for a service that is away, and try once.
            self.definitions()
            return self._job(self._stub.StartJob(messages()))
        except grpc.RpcError as failure:
            error = self._peer.error_of(failure)
        except TreeringError as refusal:
            error = refusal
        raise unreadable[0] if unreadable else error

    def run(self, flow: str, files: Files = (), **options: Any) -> Job:
        """`start`, and `wait`."""
        return self.wait(self.start(flow, files, **options).job_id)

    def watch(self, job_id: str) -> Iterator[Job]:
        """The job whenever it has changed, until it has ended. Outlasts the service's restart."""
        request = pb.WatchJobRequest(repository=self._repository, job_id=printable(job_id))
        return map(self._job, self._peer.resuming(self._stub.WatchJob, lambda: request))

    def wait(self, job_id: str) -> Job:
        """Returns the job however it has ended; see its `status`."""
        return next(each for each in self.watch(job_id) if each.time_ended)

    def job(self, job_id: str) -> Job:
        request = pb.GetJobRequest(repository=self._repository, job_id=printable(job_id))
        return self._job(self._peer.call(self._stub.GetJob, request))

    def cancel(self, job_id: str) -> Job:
        request = pb.CancelJobRequest(repository=self._repository, job_id=printable(job_id))
        return self._job(self._peer.call(self._stub.CancelJob, request))

    def jobs(self, flow: str = "") -> Iterator[Job]:
        """Newest first."""
        request = pb.ListJobsRequest(repository=self._repository, flow=printable(flow))
        pages = self._peer.pages(self._stub.ListJobs, request)
        return (from_message(each, Job) for page in pages for each in page.jobs)

    def errors(self, job_id: str) -> Iterator[ItemError]:
        request = pb.ListJobErrorsRequest(repository=self._repository, job_id=printable(job_id))
        pages = self._peer.pages(self._stub.ListJobErrors, request)
        return (from_message(each, ItemError) for page in pages for each in page.errors)

    def differences(self, job_id: str) -> Iterator[Difference]:
        """The values in which editors and source differ."""
        request = pb.ListJobDifferencesRequest(
            repository=self._repository, job_id=printable(job_id)
        )
        pages = self._peer.pages(self._stub.ListJobDifferences, request)
        return (from_message(each, Difference) for page in pages for each in page.differences)

    def batches(self, job_id: str) -> Iterator[BatchRecord]:
        request = pb.ListJobBatchesRequest(repository=self._repository, job_id=printable(job_id))
        pages = self._peer.pages(self._stub.ListJobBatches, request)
        return (from_message(each, BatchRecord) for page in pages for each in page.batches)

    def documents(self, database: str = "final", query: Query | None = None) -> Iterator[Content]:
        """Oldest first. `database` is "staging", "final" or a workspace."""
        request = pb.FindDocumentsRequest(repository=self._repository, database=storable(database))
        to_message({"query": storable(msgspec.to_builtins(query or Query()))}, request)
        responses = self._peer.resuming(self._stub.FindDocuments, lambda: request, for_ever=False)
        return _each_once(each for response in responses for each in response.documents)

    def unmerge(
        self, uri: str, database: str = "final", *, allow_remerge: bool = False, author: str = ""
    ) -> Sent:
        refuse_in_catch_up_hooks()
        request = pb.UnmergeRequest(
            repository=self._repository,
            database=storable(database),
            uri=storable(uri),
            allow_remerge=allow_remerge,
            author=storable(author or self._author),
            request_id=carrying_depth(new_request_id()),
        )
        response = self._peer.call(self._stub.Unmerge, request)
        self._note_position(response.position)
        return Sent(response.position, response.event_count)

    def _job(self, response: Any) -> Job:
        job = from_message(response.job, Job)
        self._note_position(job.position)
        return job


def _each_once(documents: Iterable[pb.FlowDocument]) -> Iterator[Content]:
    """At another replica, the stream begins again."""
    given: set[str] = set()
    for each in documents:
        if each.uri not in given:
            given.add(each.uri)
            yield from_message(each, Content)


def _named_files(files: Files) -> Iterator[tuple[str, Path]]:
    """A name begins with the file or folder that was given. Hidden files are left out."""
    for path in map(Path, files):
        if not path.exists():
            raise InvalidArgumentException(f"{path}: No such file or folder.")
        if not path.is_dir():
            yield path.name, path
            continue
        for file in _files_in(path, ()):
            yield (path.resolve().name / file.relative_to(path)).as_posix(), file


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Unlike a glob, this passes over no linked or unreadable folder, nor a broken link: the
    records in them would count as missing."""
    try:
        entries = sorted(x for x in folder.iterdir() if not x.name.startswith((".", "~$")))
        above = (*above, folder.resolve())
        for each in entries:
            mode = each.stat().st_mode
            if stat.S_ISREG(mode):
                yield each
            elif stat.S_ISDIR(mode) and each.resolve() not in above:
                yield from _files_in(each, above)
    except OSError as error:
        raise InvalidArgumentException(f"{error.filename}: {error.strerror}.") from None
