"""Treering: an event-sourced content repository that you extend with hooks."""

from typing import TYPE_CHECKING

from treering._lazy import on_first_use

if TYPE_CHECKING:
    from treering import errors
    from treering.aio import AsyncClient
    from treering.client import CatchUpHadErrors, Client, Request, Sent
    from treering.errors import CommandRefused, TreeringError
    from treering.hooks import CatchUpHook, CommandHook, Projection, Watch
    from treering.hooks.subscribers import CallbackContext, DeliveryFailed, Purger
    from treering.model import commands, events
    from treering.model.changes import ChangeKind, NodeChange
    from treering.model.filters import NodeFilter, Ordering, ReferenceFilter, TimestampField
    from treering.model.nodes import Node
    from treering.model.points import Point
    from treering.model.queries import ContentGraph, Graph, Subgraph
    from treering.model.queue import ItemStatus, Message
    from treering.model.reading import HOME, PAGE, ask
    from treering.model.urls import Urls
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "treering.aio": ["AsyncClient"],
            "treering.client": ["CatchUpHadErrors", "Client", "Request", "Sent"],
            "treering.errors": ["CommandRefused", "TreeringError"],
            "treering.hooks": ["CatchUpHook", "CommandHook", "Projection", "Watch"],
            "treering.hooks.subscribers": ["CallbackContext", "DeliveryFailed", "Purger"],
            "treering.model": ["commands", "events"],
            "treering.model.changes": ["ChangeKind", "NodeChange"],
            "treering.model.filters": [
                "NodeFilter",
                "Ordering",
                "ReferenceFilter",
                "TimestampField",
            ],
            "treering.model.nodes": ["Node"],
            "treering.model.points": ["Point"],
            "treering.model.queries": ["ContentGraph", "Graph", "Subgraph"],
            "treering.model.queue": ["ItemStatus", "Message"],
            "treering.model.reading": ["HOME", "PAGE", "ask"],
            "treering.model.urls": ["Urls"],
        },
    )

__all__ = [
    "HOME",
    "PAGE",
    "AsyncClient",
    "CallbackContext",
    "CatchUpHadErrors",
    "CatchUpHook",
    "ChangeKind",
    "Client",
    "CommandHook",
    "CommandRefused",
    "ContentGraph",
    "DeliveryFailed",
    "Graph",
    "ItemStatus",
    "Message",
    "Node",
    "NodeChange",
    "NodeFilter",
    "Ordering",
    "Point",
    "Projection",
    "Purger",
    "ReferenceFilter",
    "Request",
    "Sent",
    "Subgraph",
    "TimestampField",
    "TreeringError",
    "Urls",
    "Watch",
    "ask",
    "commands",
    "errors",
    "events",
]
