"""Keeps a callback whose commands trigger itself from going on for ever.

The depth is kept in the environment, so that it holds for any client that the callback makes, on
any thread, and for the programs that it starts.
"""

from __future__ import annotations

import os
import uuid

from treering import limits
from treering.errors import QueueDepthExceeded
from treering.model.queue import Message, with_depth

_VARIABLE = "TREERING_QUEUE_DEPTH"


def reacting_to(message: Message) -> None:
    os.environ[_VARIABLE] = str(message.depth + 1)


def current_depth() -> int:
    """Of what this process sends now. Refusing to send leaves no change that is not delivered."""
    if (depth := int(os.environ.get(_VARIABLE) or 0)) > limits.QUEUE_DEPTH:
        raise QueueDepthExceeded(
            f"{limits.QUEUE_DEPTH} subscribers in a row led to this message, so its callback may "
            "send nothing more. Does it trigger itself?"
        )
    return depth


def carrying_depth(request_id: str) -> str:
    depth = current_depth()
    return with_depth(request_id or uuid.uuid4().hex, depth) if depth else request_id
