"""What hooks, projections, callbacks and purgers are written against."""

from treering.hooks.catch_up import (
    CatchUpContext,
    CatchUpHook,
    CompletedRequest,
    ContentRequest,
    Footprint,
)
from treering.hooks.command import Caller, CommandContext, CommandHook
from treering.hooks.context import Context
from treering.hooks.projection import Projection, ProjectionContext
from treering.hooks.subscribers import CallbackContext, DeliveryFailed, Purger
from treering.hooks.urls import RoutedRequest
from treering.model.subscriptions import SubscriptionStatus
from treering.model.watch import Watch

__all__ = [
    "CallbackContext",
    "Caller",
    "CatchUpContext",
    "CatchUpHook",
    "CommandContext",
    "CommandHook",
    "CompletedRequest",
    "ContentRequest",
    "Context",
    "DeliveryFailed",
    "Footprint",
    "Projection",
    "ProjectionContext",
    "Purger",
    "RoutedRequest",
    "SubscriptionStatus",
    "Watch",
]
