"""The valid forms of ids and names, checked wherever a record is parsed."""

import re
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from treering import limits

NodeId = Annotated[
    str, Meta(pattern=r"\A[a-z0-9-]{1,64}\Z", description="up to 64 of a-z, 0-9 and -")
]
# Capitals are accepted, and lower-cased by the record that holds the name.
NodeName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9-]+\Z", max_length=limits.NAME_LENGTH)]
WorkspaceName = Annotated[
    str, Meta(pattern=r"\A[a-z0-9][a-z0-9-]{0,35}\Z", description="up to 36 of a-z, 0-9 and -")
]
RepositoryId = Annotated[
    str,
    Meta(
        pattern=r"\A[a-z][a-z0-9_]{0,13}[a-z]\Z",
        description="2 to 15 of a-z, 0-9 and _, with a letter at each end",
    ),
]
Tag = Annotated[str, Meta(pattern=r"\A[a-z0-9_.-]{1,36}\Z")]
# Of a node type, property or reference.
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]

WORKSPACE_NAME_LENGTH = 36
DEFAULT_REPOSITORY = "default"
DEFAULT_AUTHOR = "system"
LIVE = "live"
DISABLED = "disabled"
REMOVED = "removed"


@lru_cache(maxsize=1024)
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def camel_case(name: str) -> str:
    first, *rest = name.lower().split("_")
    return first + "".join(word.capitalize() for word in rest)
