"""What a batch has come to, and how that is written under the lock."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from command_service.flows.documents.changes import Change
from command_service.flows.documents.entities import Disagreement
from command_service.flows.documents.writing import DocumentWriter, Policy
from command_service.flows.jobs.scratch import Claim, Item
from command_service.log.transaction import Transaction
from treering.errors import TreeringError
from treering.flows import Content

_STOPPED = "Not written, because another item of its batch failed and `stopOnError` is set."
_UNDIVIDED = (
    "Not written, because another item of its batch failed, on which what the step's code has "
    "added may depend."
)


class Written(NamedTuple):
    # Each item's own.
    failures: dict[int, str]
    # Why nothing was written, if so.
    batch_failure: str = ""
    documents: int = 0
    uris: tuple[str, ...] = ()
    disagreements: tuple[Disagreement, ...] = ()


@dataclass
class Output:
    items: dict[int, Item]
    workspace_name: str
    policy: Policy = field(default_factory=Policy)
    failures: dict[int, str] = field(default_factory=dict)
    contents: list[Content] = field(default_factory=list)
    # Made through `database` by interceptors and modules.
    changes: list[Change] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)
    deferred: set[int] = field(default_factory=set)
    marks: dict[int, list[str]] = field(default_factory=dict)
    follows: dict[int, int] = field(default_factory=dict)
    claims: dict[int, dict[str, Claim]] = field(default_factory=dict)
    late_failures: set[int] = field(default_factory=set)
    # By item, the records that it stems from, and the URIs that it would yield even if it fails.
    records: dict[int, list[str]] = field(default_factory=dict)
    aims: dict[int, list[str]] = field(default_factory=dict)
    # Their writes stand, whatever becomes of the batch.
    hooks_disagreements: list[Disagreement] = field(default_factory=list)
    stops_on_error: bool = False
    _batch_failure: str = ""

    def fail(self, reason: str) -> None:
        self._batch_failure = reason

    def write(self, transaction: Transaction, writer: DocumentWriter) -> Written:
        """Changes nothing of its own, because the writer may run a request twice."""
        failures = dict(self.failures)
        if self._batch_failure or (failures and self.stops_on_error):
            return Written(failures, self._batch_failure or _STOPPED)
        # Several items may bring one document, which any of them that succeeds will write.
        last = {(x.item if x.item in self.items else None, x.uri): x for x in self.contents}
        put_out = {uri for _, uri in last}
        by_item: dict[int | None, list[Change]] = defaultdict(list)
        # The step wins a conflict.
        by_item[None] = [
            each
            for each in self.changes
            if not (
                isinstance(each, tuple)
                and each[0] == self.workspace_name
                and each[1].uri in put_out
            )
        ]
        for (number, _), content in last.items():
            by_item[number].append((self.workspace_name, content))
        # Nothing says which items the rest belongs to, so it needs all of them.
        is_indivisible = bool(by_item[None]) or self.stops_on_error
        if is_indivisible and self.late_failures:
            return Written(failures, _UNDIVIDED)
        writer.prefetch(change for each in by_item.values() for change in each)
        documents = 0
        try:
            with transaction.attempt():
                for number, changes in by_item.items():
                    try:
                        with transaction.attempt():
                            documents += writer.apply(changes)
                    except TreeringError as refusal:
                        if number is not None:
                            failures[number] = refusal.message
                        if is_indivisible:
                            raise
        except TreeringError as refusal:
            return Written(failures, f"The batch could not be written: {refusal.message}")
        failures |= {
            x: failures[leader] for x, leader in self.follows.items() if leader in failures
        }
        uris = tuple({uri: None for number, uri in last if number not in failures})
        written = {*uris, *(each[1].uri for each in by_item[None] if isinstance(each, tuple))}
        # Each value once, however many items have brought its entity.
        found = {
            (x.workspace_name, x.uri, x.point, x.name, x.overwritten): x
            for x in writer.disagreements
            if x.uri in written
        }
        return Written(failures, "", documents, uris, tuple(found.values()))
