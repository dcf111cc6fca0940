"""What all types of step share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from command_service.flows.definitions.code import FlowFunction
from command_service.flows.definitions.flow import ConfiguredStep
from command_service.flows.documents.changes import Change, ChangingDatabase
from command_service.flows.documents.last_source import Overwrite
from command_service.flows.documents.loads import as_metadata, loads_of
from command_service.flows.documents.nodes import FINAL, is_entity_type, is_incomplete, is_present
from command_service.flows.documents.stored import BATCH_BYTES, StoredDocuments
from command_service.flows.jobs.scratch import Collector, Item, Scratch
from command_service.flows.steps.own_output import MADE_BY, is_made_by
from command_service.flows.steps.timekeeper import Timekeeper, item_failure
from treering._server.config.reading import Place
from treering._server.runtime.calling import CallTimedOut
from treering.errors import InvalidArgumentException
from treering.flows import Content, Query
from treering.model.content_model import ContentModel
from treering.model.documents import DOCUMENT_TYPE
from treering.model.identifiers import WorkspaceName
from treering.model.node_types import NodeType
from treering.model.record import Record
from treering.model.values import suggestion

_CAPABILITIES = ("read", "update", "insert", "execute", "node-update")


class Options(Record, frozen=True, kw_only=True):
    """Each field declares an option. `Step.idle_options` says when one does nothing."""

    batch_size: Annotated[int, Meta(ge=1, le=1_000)] = 100
    source_query: Query | None = None
    source_query_limit: Annotated[int, Meta(ge=1)] | None = None
    constrain_source_query_to_job: bool = False
    source_database: WorkspaceName | None = None
    target_database: WorkspaceName | None = None
    collections: Sequence[str] = ()
    additional_collections: Sequence[str] = ()
    permissions: str = ""
    target_format: Literal["json", "JSON"] = "json"
    headers: dict[str, Any] = msgspec.field(default_factory=dict)
    write_step_output: bool = True
    overwrite: Overwrite = "changed"
    stop_on_error: bool = False
    enable_batch_output: Literal["always", "onFailure", "never"] = "always"
    disable_job_output: bool = False


class KeyedOptions(Options, frozen=True, kw_only=True):
    """Of a step in which several items may yield one URI."""

    on_duplicate: Literal["fail", "first", "last"] = "fail"


@dataclass
class Surroundings:
    source: StoredDocuments
    target: StoredDocuments
    scratch: Scratch
    timekeeper: Timekeeper
    # Those of the job's ingestion steps so far.
    load_plans: Sequence[int]


@dataclass
class BatchWork:
    """One batch in progress. Items are known by their numbers."""

    around: Surroundings
    # A copy of the step's, for users' code.
    options: dict[str, Any]
    stops_on_error: bool
    # These items were deferred, and now have their last chance.
    is_second_round: bool
    content: list[Content] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    # By workspace, the URIs that users' code has read or changed through its `database`.
    met: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    failures: dict[int, str] = field(default_factory=dict)
    # Items that have failed only after interceptors and hooks have seen their output.
    late_failures: set[int] = field(default_factory=set)
    # Items of which nothing is kept, at the wish of users' code or of `onDuplicate`.
    skipped: set[int] = field(default_factory=set)
    deferred: set[int] = field(default_factory=set)
    # By item, keys to be remembered for the step's later batches.
    marks: dict[int, list[str]] = field(default_factory=dict)
    # By item, the URIs that it would yield even if it has failed.
    aims: dict[int, list[str]] = field(default_factory=dict)
    # Items whose output is part of another's, and so fails with it.
    follows: dict[int, int] = field(default_factory=dict)

    def database(self, stored: StoredDocuments) -> ChangingDatabase:
        return self.around.timekeeper.database(
            stored, self.changes, self.met[stored.workspace_name]
        )

    def each(self, process: Callable[[Content], Iterable[Content]]) -> list[Content]:
        """An item whose processing raises or times out fails alone, and leaves no change."""
        output: list[Content] = []
        known_changes = len(self.changes)

        def attempt(numbered: tuple[int, Content]) -> None:
            nonlocal known_changes
            number, content = numbered
            if number in self.failures or (self.failures and self.stops_on_error):
                return
            for result in list(process(content)):
                result.item = number
                output.append(result)
            known_changes = len(self.changes)

        def fail(numbered: tuple[int, Content], error: Exception) -> None:
            self.failures.setdefault(numbered[0], item_failure(error))
            del self.changes[known_changes:]
            if isinstance(error, CallTimedOut):
                # The abandoned call may yet change those that it was given.
                self.options = _detached(self.options)

        self.around.timekeeper.each([(x.item or 0, x) for x in self.content], attempt, fail)
        return output


def _detached(value: Any) -> Any:
    """Unlike a deep copy, this leaves alone the objects that users' code has put there."""
    if type(value) is dict:
        return {key: _detached(item) for key, item in value.copy().items()}
    return [_detached(item) for item in value.copy()] if type(value) is list else value


class Step:
    options_type: ClassVar[type[Options]] = Options
    default_source: ClassVar[str] = FINAL
    default_target: ClassVar[str] = FINAL
    owns_mastering: ClassVar[bool] = False

    def __init__(self, configured: ConfiguredStep, model: ContentModel) -> None:
        """Raises if the options are wrong."""
        self.configured = configured
        self.model = model
        self.place = configured.place
        self.full_name = f"{configured.flow_name}/{configured.name}"
        self.options = self.place.read(dict(configured.options), self.options_type)
        self.batch_size = self.options.batch_size
        self.permissions = parse_permissions(self.options.permissions, self.place / "permissions")
        self.set_up()

    def set_up(self) -> None:
        """Check and compile the options of the step's type."""

    def idle_options(self) -> Iterator[tuple[str, str]]:
        """The keys that the step's type declares but that do nothing in this step, whether or
        not they are set, each with a sentence that says why."""
        if self.options.disable_job_output:
            yield "enableBatchOutput", "`disableJobOutput` keeps no batch records."

    def functions(self) -> list[FlowFunction]:
        """All of the users' code that the step calls."""
        step = self.configured
        extensions = [x.code for x in step.interceptors] + [x.code for x in step.hooks]
        return [step.module, *extensions] if step.module else extensions

    def collect(self, around: Surroundings, collector: Collector) -> None:
        """Before the first batch: name all items."""
        for content in self.sources(around, collector):
            collector.add(item_for(content))

    def how_many_fit(self, items: Sequence[Item]) -> int:
        """Of the next items, into one batch."""
        before = accumulate((each.size for each in items[:-1]), initial=0)
        return sum(size < BATCH_BYTES for size in before) if items else 0

    def read(self, around: Surroundings, items: Sequence[Item]) -> list[Content]:
        found = around.source.get_all(each.uri for each in items)
        return [
            msgspec.structs.replace(found[each.uri], item=each.number)
            for each in items
            if each.uri in found
        ]

    def run(self, work: BatchWork) -> list[Content]:
        raise NotImplementedError

    def takes_configured_context(self, content: Content) -> bool:
        return True

    @property
    def on_duplicate(self) -> str | None:
        """None if no two items can yield one URI."""
        return self.options.on_duplicate if isinstance(self.options, KeyedOptions) else None

    def source_query(self) -> Query:
        if not (self.options.source_query or self.options.constrain_source_query_to_job):
            raise (self.place / "sourceQuery").error(
                "Say which documents the step takes, such as `{collections: [Orders]}`."
            )
        return self.options.source_query or Query()

    def sources(self, around: Surroundings, collector: Collector) -> Iterator[Content]:
        def matching() -> Iterator[Content]:
            query = self.source_query()
            for chunk in around.source.scan(query):
                collector.check()
                if MADE_BY not in query.metadata:
                    chunk = [each for each in chunk if not is_made_by(each, self.full_name)]
                if self.options.constrain_source_query_to_job:
                    uris = (each.uri for each in chunk)
                    own = around.scratch.marked(around.source.workspace_name, uris)
                    chunk = [each for each in chunk if each.uri in own]
                yield from filter(is_present, chunk)

        return islice(matching(), self.options.source_query_limit)

    def without_superseded(self, work: BatchWork, output: list[Content]) -> list[Content]:
        """Where the last of the items that yield one URI wins, the others do not write first,
        or every run would change the document back and forth."""
        if self.on_duplicate != "last" or self.configured.alters_input:
            return output
        last = work.around.scratch.last_items(each.uri for each in output)
        early = [each for each in output if last.get(each.uri, 0) > (each.item or 0)]
        winners = {x.item for x in output if last.get(x.uri, 0) <= (x.item or 0)}
        work.skipped |= {each.item or 0 for each in early} - winners - work.deferred
        # One that does not exist yet is written at once, because others may refer to it.
        stored = work.around.target.get_all(each.uri for each in early)
        dropped = {
            id(each)
            for each in early
            if each.uri in stored and (is_incomplete(each) or not is_incomplete(stored[each.uri]))
        }
        return [each for each in output if id(each) not in dropped]

    def provenance(self, source: Content) -> dict[str, Any]:
        """The metadata by which what is made of a record goes when the record does."""
        loads = loads_of(source.context.metadata)
        return as_metadata(msgspec.structs.replace(x, through=self.full_name) for x in loads)

    def entity_type(self, name: str, place: Place) -> NodeType:
        node_types = self.model.node_types
        if name not in node_types:
            raise place.error(f"{name!r} is not declared.{suggestion(name, node_types)}")
        if not is_entity_type(name, node_types) or node_types[name].abstract:
            raise place.error(f"{name} must be concrete and have the supertype {DOCUMENT_TYPE}.")
        return node_types[name]


def item_for(document: Content) -> Item:
    return Item(document.uri, size=len(msgspec.json.encode(document.value)))


def as_contents(returned: Any) -> list[Content]:
    """What users' code has returned: nothing, a content object, or several."""
    is_single = isinstance(returned, Content | dict | str)
    contents: list[Any] = [returned] if is_single else list(returned or ())
    for each in contents:
        if not isinstance(each, Content):
            raise InvalidArgumentException(f"Expected a Content, but got {each!r:.80}.")
        if isinstance(name := each.context.collections, str):
            raise InvalidArgumentException(f"`collections` must be a list: write [{name!r:.80}].")
    return contents


def parse_permissions(text: str, place: Place) -> dict[str, list[str]]:
    words = [each.strip() for each in text.split(",")] if text.strip() else []
    if len(words) % 2 or not all(words) or not set(words[1::2]) <= set(_CAPABILITIES):
        raise place.error(f"Expected `role,capability,…` with {', '.join(_CAPABILITIES)}.")
    by_role: dict[str, list[str]] = {}
    for role, capability in zip(words[::2], words[1::2], strict=True):
        by_role.setdefault(role, []).append(capability)
    return by_role
