"""Two ways to archive the stored version of an order that is loaded again."""

import uuid
from typing import Any

from treering.flows import Content, Context, Database, Query

IDENTITY = ("id", "customer", "order_date", "product_id")


def identity(order: Content) -> dict[str, str]:
    return {name: order.instance[name] for name in IDENTITY}


def archived(order: Content, collection: str) -> Content:
    context = Context(collections=[collection], permissions=order.context.permissions)
    return Content(f"/archive/{uuid.uuid4()}{order.uri}", order.value, context)


def stored_versions(
    content: list[Content], options: dict[str, Any], database: Database
) -> list[Content]:
    queries = [
        Query(collections=options["collections"], envelope={"instance": identity(order)})
        for order in content
    ]
    return list(
        {each.uri: each for found in database.find_each(queries) for each in found}.values()
    )


def hook(
    content: list[Content], options: dict[str, Any], database: Database, archiveCollection: str
) -> None:
    """Commits before the batch does, and so stands even if the batch fails."""
    for stored in stored_versions(content, options, database):
        database.insert(archived(stored, archiveCollection))
        database.delete(stored.uri)


def interceptor(
    content: list[Content], options: dict[str, Any], database: Database, archiveCollection: str
) -> None:
    """Commits with the batch or not at all, and also catches duplicates within it."""
    superseded = stored_versions(content, options, database)
    removals = [Content(each.uri, delete=True) for each in superseded]
    current: dict[tuple[str, ...], Content] = {}
    for order in content:
        key = tuple(identity(order).values())
        if key in current:
            superseded.append(current[key])
        current[key] = order
    copies = [archived(each, archiveCollection) for each in superseded]
    content[:] = [*current.values(), *removals, *copies]
