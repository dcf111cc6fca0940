"""The Python client."""

from treering.client.client import Client
from treering.client.reads import Reads
from treering.client.sending import CatchUpHadErrors, DryRun, Request, Sent
from treering.rpc.channels import Credentials
from treering.rpc.tls import ClientTls

__all__ = [
    "CatchUpHadErrors",
    "Client",
    "ClientTls",
    "Credentials",
    "DryRun",
    "Reads",
    "Request",
    "Sent",
]
