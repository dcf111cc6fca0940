"""What hooks and projections are written against."""

from treering.hooks.catch_up import (
    CatchUpContext,
    CatchUpHook,
    CompletedRequest,
    Footprint,
    Watch,
)
from treering.hooks.command import CommandContext, CommandHook
from treering.hooks.projection import Projection, ProjectionContext
from treering.model.subscriptions import SubscriptionStatus

__all__ = [
    "CatchUpContext",
    "CatchUpHook",
    "CommandContext",
    "CommandHook",
    "CompletedRequest",
    "Footprint",
    "Projection",
    "ProjectionContext",
    "SubscriptionStatus",
    "Watch",
]
