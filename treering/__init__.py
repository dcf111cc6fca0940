"""Treering: an event-sourced content repository that you extend with hooks."""

from treering import errors
from treering.client import CatchUpHadErrors, Client, Request, Sent
from treering.errors import CommandRefused, TreeringError
from treering.hooks import CatchUpHook, CommandHook, Projection, Watch
from treering.hooks.subscribers import CallbackContext, DeliveryFailed, Purger
from treering.model import commands, events
from treering.model.changes import ChangeKind, NodeChange
from treering.model.filters import NodeFilter, Ordering, ReferenceFilter, TimestampField
from treering.model.nodes import Node
from treering.model.points import Point
from treering.model.queue import ItemStatus, Message

__all__ = [
    "CallbackContext",
    "CatchUpHadErrors",
    "CatchUpHook",
    "ChangeKind",
    "Client",
    "CommandHook",
    "CommandRefused",
    "DeliveryFailed",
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
    "TimestampField",
    "TreeringError",
    "Watch",
    "commands",
    "errors",
    "events",
]
