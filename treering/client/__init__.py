"""The Python client."""

from treering.client.client import Client
from treering.client.reads import Reads
from treering.client.sending import CatchUpHadErrors, DryRun, Request, Sent

__all__ = ["CatchUpHadErrors", "Client", "DryRun", "Reads", "Request", "Sent"]
