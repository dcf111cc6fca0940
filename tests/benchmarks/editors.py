"""Commands as editors make them, on the site of site.py: edits, moves, languages and publishes."""

from tests.benchmarks import site
from treering import Point, commands

DE, FR = Point(language="de"), Point(language="fr")
DRAFTS = ("news", "shop", "translation")
# Pages from here on have no pages below them, on a site of 10,000 nodes.
FIRST_LEAF = 200


def drafts():
    for name in DRAFTS:
        yield commands.CreateWorkspace(workspace_name=name, base_workspace_name="live")


def translate(id_, point, draft, **values):
    yield commands.CreateNodeVariant(
        workspace_name=draft, node_aggregate_id=id_, source_origin=site.EN, target_origin=point
    )
    yield commands.SetNodeProperties(
        workspace_name=draft,
        node_aggregate_id=id_,
        origin_dimension_space_point=point,
        property_values=values,
    )


def move(id_, draft, **place):
    return commands.MoveNodeAggregate(
        workspace_name=draft, node_aggregate_id=id_, dimension_space_point=site.EN, **place
    )


def rework_page(page, draft):
    texts = [f"text-{page}-{index}" for index in range(8)]
    for take in range(6):
        yield site.edit(texts[take // 2], draft, text=f"Take {take}. {site.TEXT}")
    text = {"text": site.TEXT}
    yield site.create(f"new-{page}", f"main-{page}", properties=text, workspace_name=draft)
    yield move(texts[7], draft, new_succeeding_sibling_node_aggregate_id=texts[0])
    yield from translate(texts[3], DE, draft, text=f"Auf Deutsch. {site.TEXT}")
    yield site.edit(f"page-{page}", draft, title=f"Page {page}, revised")
    match page % 10:
        case 4:
            yield move(f"page-{page}", draft, new_parent_node_aggregate_id="page-11")
        case 1:
            yield site.edit(f"page-{page}", draft, uriPathSegment=f"revised-{page}")
        case 2 | 3:
            kind = commands.DisableNodeAggregate if page % 2 else commands.RemoveNodeAggregate
            yield kind(
                workspace_name=draft,
                node_aggregate_id=texts[6],
                covered_dimension_space_point=site.EN,
                node_variant_selection_strategy="allVariants",
            )


def translate_page(page, draft):
    yield from translate(f"page-{page}", FR, draft, title=f"La page {page}")
    for index in range(4):
        yield from translate(f"text-{page}-{index}", FR, draft, text=f"En français. {site.TEXT}")


def sittings(numbers):
    """Each is about a dozen commands on one page of a draft, a publish, and a fix in `live`.

    Every fifth translates the next page into French. The numbers run from 0 to at most 799.
    """
    for number in numbers:
        if number % 5:
            draft = DRAFTS[number % 2]
            yield from rework_page(FIRST_LEAF + number, draft)
        else:
            draft = DRAFTS[2]
            yield from translate_page(number // 5, draft)
        yield commands.PublishWorkspace(workspace_name=draft, rebase=True)
        yield site.edit(f"text-{number % FIRST_LEAF}-7", text=f"Fix {number}. {site.TEXT}")
