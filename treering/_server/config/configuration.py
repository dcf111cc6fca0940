"""The whole configuration, checked and with its files read."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import asdict

from treering._server.config.command_hooks import CommandHooks, read_command_hooks
from treering._server.config.components import Services, read_components
from treering._server.config.models import read_model
from treering._server.config.projections import ProjectionConfiguration, read_projections
from treering._server.config.queue import (
    PurgerConfiguration,
    PurgerSettings,
    SubscriberConfiguration,
    read_purger,
    read_subscriber,
)
from treering._server.config.reading import Place
from treering._server.config.remote_hooks import RemoteHook, read_remote_hooks
from treering._server.config.routing import URLS, Routing
from treering._server.config.settings import (
    CodeSettings,
    FileSettings,
    RepositorySettings,
)
from treering._wire.yaml_files import read_yaml
from treering.errors import RepositoryNotFound
from treering.limits import MIB
from treering.model.content_model import ContentModel, ModelSource
from treering.model.identifiers import DEFAULT_REPOSITORY, RepositoryId, camel_case
from treering.model.values import alternatives, deep_merge

T = TypeVar("T")

# A read that is under way must not be overtaken by compaction.
_SHORTEST_HISTORY = timedelta(minutes=1)

_FLUSHING = ("contentCache", "assetUsage", "routerCache")


@dataclass(frozen=True)
class RepositoryConfiguration:
    model: ContentModel
    history_window: timedelta
    read_cache_bytes: int
    remote_command_hooks: list[RemoteHook]
    command_hooks: CommandHooks
    projections: dict[str, ProjectionConfiguration]
    subscribers: dict[str, SubscriberConfiguration]
    purgers: dict[str, PurgerConfiguration]
    allowed_in_copies: frozenset[str]
    services: Services
    flow_files: list[Path]
    # Differs whenever the same events could give other answers.
    fingerprint: str
    # By key, with files counted by what they hold. They show where replicas disagree.
    digests: dict[str, str]

    @property
    def id(self) -> str:
        return self.model.repository

    @property
    def receivers(self) -> set[str]:
        """The names of all that may lie outside."""
        return {*self.subscribers, *self.purgers, *(x.name for x in self.remote_command_hooks)}


@dataclass(frozen=True)
class Configuration:
    repositories: dict[str, RepositoryConfiguration]
    services: Services
    is_safe_copy: bool = False


def pick_repository(by_repository: Mapping[str, T], repository: str) -> T:
    name = repository or DEFAULT_REPOSITORY
    if name not in by_repository:
        known = ", ".join(by_repository)
        raise RepositoryNotFound(f"The repository {name!r} is not configured; there are: {known}.")
    return by_repository[name]


def load_configuration(path: Path) -> Configuration:
    return build_configuration(read_yaml(path), path)


def build_configuration(document: Any, path: Path) -> Configuration:
    """`path` names the document in messages, and relative paths start at its folder."""
    place = Place(path)
    settings = place.read(document, FileSettings)
    for folder in settings.python_path:
        if (entry := str((path.parent / folder).resolve())) not in sys.path:
            # Last, so that a file such as `queue.py` cannot hide a module that Treering needs.
            sys.path.append(entry)
    for name, preset in settings.presets.items():
        if (place / "presets" / name).read(preset, RepositorySettings).preset:
            raise (place / "presets" / name / "preset").error("A preset cannot have a preset.")
    services = Services(read_components(settings.services, CodeSettings, place / "services"))
    repositories = {
        name: _repository(name, own, settings.presets, services, place / "repositories" / name)
        for name, own in settings.repositories.items()
    }
    if not repositories:
        raise (place / "repositories").error("Name at least one, such as `default: {}`.")
    return Configuration(repositories, services)


def load_model_source(path: Path, repository: str) -> ModelSource:
    """Reads nothing else, so it needs neither the hooks' code nor any secret."""
    place = Place(path)
    file = place.read(read_yaml(path), FileSettings)
    own, place = pick_repository(file.repositories, repository), place / "repositories" / repository
    return read_model(repository, _settings(repository, own, file.presets, place), place).source


def _settings(name: str, own: Any, presets: dict[str, Any], place: Place) -> RepositorySettings:
    place.read(name, RepositoryId)
    preset = place.read(own, RepositorySettings).preset
    if preset is not None and preset not in presets:
        raise (place / "preset").error(
            f"There is no preset {preset!r}.{alternatives(preset, presets)}"
        )
    return place.read(deep_merge(presets.get(preset or "") or {}, own or {}), RepositorySettings)


def _repository(
    name: str, own: Any, presets: dict[str, Any], services: Services, place: Place
) -> RepositoryConfiguration:
    settings = _settings(name, own, presets, place)
    model = read_model(name, settings, place)
    node_types, dimensions = model.node_types, model.dimensions
    history_window = (place / "historyWindow").duration(settings.history_window)
    if history_window < _SHORTEST_HISTORY:
        raise (place / "historyWindow").error("It must be at least 1m.")
    types = [
        (each.name, each.abstract, each.distances, each.declaration) for each in node_types.values()
    ]
    projections = read_projections(settings.projections, model, place / "projections")
    if routing := _routing(projections.get(URLS), model):
        model = replace(model, is_url_prefix=routing.is_prefix)
    urls = routing and routing.settings
    # Caches went stale while one of these was switched off.
    flushing = sorted(
        x.name for each in projections.values() for x in each.hooks if x.name in _FLUSHING
    )
    answers_rest_on = (types, dimensions.values, settings.document_type, urls, flushing)
    flow_files = list((place / "flows").files(settings.flows, ".yaml", ".yml", ".json"))
    compared = {camel_case(key): value for key, value in asdict(settings).items()} | {
        "nodeTypes": types,
        "dimensions": dimensions.values,
        "flows": list(map(_content, flow_files)),
        "services": [(each.name, each.settings) for each in services.named()],
    }
    repository = RepositoryConfiguration(
        model=model,
        history_window=history_window,
        read_cache_bytes=settings.read_cache_mib * MIB,
        remote_command_hooks=read_remote_hooks(
            settings.remote_command_hooks, place / "remoteCommandHooks"
        ),
        command_hooks=read_command_hooks(settings.command_hooks, place / "commandHooks"),
        projections=projections,
        subscribers={
            key: read_subscriber(key, entry, place / "subscribers" / key)
            for key, entry in settings.subscribers.items()
            if entry is not None
        },
        purgers={
            each.name: read_purger(each)
            for each in read_components(settings.purgers, PurgerSettings, place / "purgers")
        },
        allowed_in_copies=frozenset(settings.allowed_in_copies),
        services=services,
        flow_files=flow_files,
        fingerprint=_digest(answers_rest_on),
        digests={key: _digest(value) for key, value in compared.items() if key != "preset"},
    )
    for unknown in repository.allowed_in_copies - repository.receivers:
        raise (place / "allowedInCopies").error(
            f"There is no subscriber, purger or remote hook {unknown!r}."
            + alternatives(unknown, repository.receivers)
        )
    return repository


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _content(file: Path) -> bytes:
    """Whoever loads the file says what is wrong with it."""
    try:
        return file.read_bytes()
    except OSError:
        return b""


def _routing(urls: ProjectionConfiguration | None, model: ContentModel) -> Routing | None:
    if urls is None:
        return None
    if model.document_type not in model.node_types:
        raise urls.component.place.error(
            f"URLs need pages, but the `documentType` {model.document_type} is not declared."
        )
    options = urls.component.settings.options
    return Routing(options, model, urls.component.place / "options")
