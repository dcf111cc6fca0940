"""Treering: an event-sourced content repository that you extend with hooks."""

from treering import errors
from treering.client import CatchUpHadErrors, Client, Request, Sent
from treering.errors import CommandRefused, TreeringError
from treering.hooks import CatchUpHook, CommandHook, Projection, Watch
from treering.model import commands, events
from treering.model.changes import ChangeKind, NodeChange
from treering.model.filters import NodeFilter, Ordering, ReferenceFilter, TimestampField
from treering.model.nodes import Node
from treering.model.points import Point

__all__ = [
    "CatchUpHadErrors",
    "CatchUpHook",
    "ChangeKind",
    "Client",
    "CommandHook",
    "CommandRefused",
    "Node",
    "NodeChange",
    "NodeFilter",
    "Ordering",
    "Point",
    "Projection",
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
