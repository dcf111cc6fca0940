"""The client as users get it: its core, and the features that are built on that."""

from __future__ import annotations

from functools import cached_property

from treering.client.core import CoreClient
from treering.client.flows import Flows


class Client(CoreClient):
    """Safe to share between threads. Failures are raised as the classes in `treering.errors`.

    While a service is away, a call is tried again for `retry_seconds`. Each request gets an id, so
    it commits once however often it is sent. An address may list replicas, with commas between
    them. Addresses and `credentials` default to what the environment says.
    """

    @cached_property
    def flows(self) -> Flows:
        return Flows(self._writer, self.repository, self._author, self._note_position)
