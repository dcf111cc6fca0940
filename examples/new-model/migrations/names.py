"""A transformation of our own."""

from treering.migrations import Node


def split(node: Node, whole: str) -> dict[str, str | None] | None:
    if whole not in node.properties:
        return None
    first, _, last = node.properties[whole].rpartition(" ")
    return {whole: None, "firstName": first, "lastName": last}
