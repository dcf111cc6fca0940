"""How a document is a node. A repository that has flows also has these node types."""

import hashlib
from typing import Any

from treering.model.node_types import ROOT_TYPE

# The supertype of all that flows write, entity types included.
DOCUMENT_TYPE = "Treering:FlowDocument"
# A document that is no entity, and the root below which those lie.
RECORD_TYPE = "Treering:Record"
RECORDS_TYPE = "Treering:Records"
RECORDS_ID = "treering-records"

URI = "flowUri"
COLLECTIONS = "flowCollections"
PERMISSIONS = "flowPermissions"
METADATA = "flowMetadata"
ENVELOPE = "flowEnvelope"
DOCUMENT_PROPERTIES = (URI, COLLECTIONS, PERMISSIONS, METADATA, ENVELOPE)

NODE_TYPES: dict[str, Any] = {
    DOCUMENT_TYPE: {
        "abstract": True,
        "properties": {
            name: {"type": "string" if name == URI else "array", "scope": "nodeAggregate"}
            for name in DOCUMENT_PROPERTIES
        },
    },
    RECORD_TYPE: {"superTypes": {DOCUMENT_TYPE: True}},
    RECORDS_TYPE: {"superTypes": {ROOT_TYPE: True}},
}


def document_id(uri: str) -> str:
    """The id of the node aggregate that holds the document, in any workspace."""
    return "doc-" + hashlib.sha256(uri.encode(errors="surrogatepass")).hexdigest()[:32]
