"""A projection with its hooks, as built from their factories."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import psycopg

from projection_worker.schemas import durable_schema
from projection_worker.subscriptions.copies import PROJECTION, ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.hook_caller import GIVEN_UP, Bound, HookCaller
from treering._server.config.components import Component
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.projections import ProjectionConfiguration
from treering._server.config.settings import CatchUpHookSettings, OnError
from treering._server.postgres.schemas import enter_schema
from treering.errors import ConfigurationError
from treering.hooks import (
    CatchUpContext,
    CatchUpHook,
    CompletedRequest,
    Projection,
    ProjectionContext,
    Watch,
)
from treering.model.subscriptions import CodeKind

_NEED_A_GRAPH = ("on_node_change", "on_after_request")


@runtime_checkable
class GraphKeeper(Protocol):
    """A projection that keeps a graph, and so can tell its hooks what a request has changed."""

    def completed_request(self) -> CompletedRequest: ...

    def refuse_reads(self, reason: str) -> None: ...


class Hook(NamedTuple):
    component: Component[CatchUpHookSettings]
    instance: CatchUpHook

    def overrides(self, method: str) -> bool:
        return getattr(type(self.instance), method) is not getattr(CatchUpHook, method)

    def is_called_for(self, copy: ProjectionCopy) -> bool:
        if self.instance.tables:
            name = self.component.name
            return copy.versions.get(name) == self.instance.version and name not in copy.missed
        return self.component.settings.on_replay or not copy.is_booting


class Instances:
    def __init__(
        self,
        repository: RepositoryConfiguration,
        configuration: ProjectionConfiguration,
        stand_ins: Mapping[str, CatchUpHook],
    ) -> None:
        """`stand_ins` tell the tables and methods of suspended hooks that cannot be built."""
        self.stand_ins = frozenset(stand_ins)
        self._component = configuration.component
        where = repository.id, self._component.name
        codes = {x.name: x.code(CodeKind.CATCH_UP_HOOK, *where) for x in configuration.hooks}
        codes[PROJECTION] = self._component.code(CodeKind.PROJECTION, *where)
        halting = {x.name for x in configuration.hooks if x.settings.on_error is OnError.HALT}
        self.caller = HookCaller(self._component.name, codes, halting)

        def common(component: Component[Any]) -> dict[str, Any]:
            return {
                "name": component.name,
                "options": component.settings.options,
                "services": repository.services,
                "model": repository.model,
                "batch": self.caller,
            }

        self.projection = self._component.build(
            Projection, ProjectionContext(**common(self._component))
        )
        self.caller.checkpoint = self.projection.checkpoint
        self.graph_keeper = self.projection if isinstance(self.projection, GraphKeeper) else None

        def build(component: Component[Any]) -> CatchUpHook:
            context = CatchUpContext(**common(component), state=self.projection.state)
            try:
                return component.build(CatchUpHook, context)
            except ConfigurationError as error:
                error.details["hook"] = component.name
                raise

        self.hooks = [Hook(x, stand_ins.get(x.name) or build(x)) for x in configuration.hooks]
        for hook in self.hooks:
            if watch := hook.component.settings.watch:
                hook.instance.watch = watch
            if not isinstance(hook.instance.watch, Watch):
                raise hook.component.place.error("Its `watch` must be a treering.Watch.")
            if any(map(hook.overrides, _NEED_A_GRAPH)) and self.graph_keeper is None:
                raise hook.component.place.error(
                    "Node changes need a graph; register it on contentGraph."
                )

    @property
    def versions(self) -> dict[str, int]:
        owners = {x.component.name: x.instance.version for x in self.hooks if x.instance.tables}
        return {PROJECTION: self.projection.version} | owners

    @property
    def replayed_hooks(self) -> list[str]:
        return [
            x.component.name
            for x in self.hooks
            if x.instance.tables or x.component.settings.on_replay
        ]

    def left_out(self, copy: ProjectionCopy, suspended: Collection[str]) -> set[str]:
        """The hooks that a rebuild is to bring in, unless this code calls them for the copy."""
        awaited = {*self.versions, *(copy.next_versions or ()), *copy.missed} - {PROJECTION}
        called = {x.component.name for x in self.hooks if x.is_called_for(copy)}
        return awaited - called.difference(suspended)

    def bound(self, method: str, copy: ProjectionCopy, owed: frozenset[str]) -> list[Bound]:
        """The hooks that are called for this copy and override the method, in order."""
        owed = owed.difference(copy.missed)
        return [
            Bound(hook.component.name, method, getattr(hook.instance, method), hook.instance)
            for hook in self.hooks
            if hook.overrides(method) and (hook.is_called_for(copy) or hook.component.name in owed)
        ]

    def revoke(self) -> None:
        """From another thread. Whoever still holds a context can do nothing with it."""
        self.caller.revoke()
        if self.graph_keeper:
            self.graph_keeper.refuse_reads(GIVEN_UP)

    def create_durable_tables(self, copies: ProjectionCopies, repository: str) -> None:
        """Also takes the lock under which this subscription's copies are made."""
        schema = durable_schema(repository, self._component.name)
        enter_schema(copies.connection, schema)
        self._create(copies, schema, self._component, self.projection.durable_tables)
        for hook in self.hooks:
            self._create(copies, schema, hook.component, hook.instance.durable_tables)

    def set_up(self, copies: ProjectionCopies, copy: ProjectionCopy, is_new: bool) -> None:
        copies.enter(copy)
        self.caller.begin(copies, copy)
        self._component.set_up(self.caller.set_up, self.projection.set_up, is_new)
        copies.enter(copy)
        for hook in self.hooks if is_new else ():
            self._create(copies, copy.schema, hook.component, hook.instance.tables)

    def _create(
        self, copies: ProjectionCopies, schema: str, owner: Component[Any], statements: str
    ) -> None:
        try:
            if statements:
                self.caller.create_tables(copies, schema, statements)
        except psycopg.OperationalError:
            raise
        except psycopg.DatabaseError as error:
            cause = (error.diag.message_primary or str(error)).removesuffix(".")
            raise owner.place.error(f"Its tables cannot be created: {cause}.") from None
