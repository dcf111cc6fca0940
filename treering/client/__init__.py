"""The Python client."""

from treering._wire.channels import Credentials
from treering._wire.tls import ClientTls
from treering.client.bulk import Outcomes
from treering.client.client import Client
from treering.client.reads import Reads
from treering.client.sending import CatchUpHadErrors, DryRun, Request, Sent

__all__ = [
    "CatchUpHadErrors",
    "Client",
    "ClientTls",
    "Credentials",
    "DryRun",
    "Outcomes",
    "Reads",
    "Request",
    "Sent",
]
