"""Random commands for a small site, so that they often meet. The rules refuse some."""

from msgspec.structs import replace

from tests import site as s
from tests.workspaces.picture import DOCUMENTS, EN, POINTS
from treering import commands

NODE_TYPES = s.NODE_TYPES | {
    "Site:Document": s.NODE_TYPES["Site:Document"]
    | {
        "properties": s.NODE_TYPES["Site:Document"]["properties"]
        | {"uriPathSegment": {"type": "string"}}
    }
}


def random_command(random, picture, number):
    pick, new_id, word = random.choice, f"n{number}", f"w{number}"
    point = pick((EN, EN, *POINTS))
    rows = {id_: row for (id_, at), row in picture.rows.items() if at == point}
    documents = [id_ for id_, row in rows.items() if row.type in DOCUMENTS]
    areas = [id_ for id_, row in rows.items() if row.type == "Site:Area"]
    texts = [id_ for id_, row in rows.items() if row.type == "Site:Text"]

    def sibling_below(parent):
        return pick([None, *picture.children.get((parent, point), ())])

    parent, name = pick(["root", *documents]), pick((None, None, *"abcd"))
    creation = s.create(
        new_id,
        parent,
        pick(DOCUMENTS),
        at=point,
        name=name,
        before=sibling_below(parent),
        uriPathSegment=word,
    )
    if not (documents and areas):
        return creation
    page, area, text = pick(documents), pick(areas), pick(texts or documents)
    node = pick((page, page, text))
    writing = s.create(new_id, area, "Site:Text", at=point, before=sibling_below(area), text=word)
    covering = {"at": point, "strategy": pick((s.ALL, s.BELOW, s.BELOW))}
    tagged = pick([id_ for id_, row in rows.items() if row.tags] or [page])
    moving = {"at": point, "strategy": pick(("scatter", "gatherSpecializations", "gatherAll"))}
    side = pick(("before", "after"))
    targets = random.sample(documents, min(len(documents), random.randrange(3)))
    reference = s.refer(page, *targets, at=rows[page].origin, note=word)
    lists = reference.all_references
    values = {each: pick((None, word, word)) for each in ("title", "slug", "uriPathSegment")}
    values = dict(random.sample([*values.items(), ("rank", number)], pick((1, 1, 2))))
    copied = sorted(id_ for id_ in rows if node in picture.line(id_, point))
    copy_ids = {id_: f"{new_id}-{n}" for n, id_ in enumerate(copied)}
    retyping = s.retype(page, pick(DOCUMENTS), strategy=pick(("delete", "happypath")))
    if random.random() < 0.3:
        retyping = replace(retyping, strategy="markWithTag", tag="removed")
    tethered_ids = {each: f"{new_id}-{each}" for each in ("main", "aside")}
    return pick(
        [
            creation,
            replace(creation, references=lists),
            writing,
            writing,
            s.edit(page, at=rows[page].origin, **values),
            s.edit(page, at=rows[page].origin, **values),
            s.edit(text, at=rows[text].origin, text=word),
            s.vary(node, pick(POINTS), source=rows[node].origin),
            s.vary(node, pick(POINTS), source=rows[node].origin),
            s.vary(page, pick(POINTS), source=rows[page].origin),
            reference,
            commands.SetNodeReferences(
                source_node_aggregate_id=page,
                source_origin_dimension_space_point=rows[page].origin,
                references_by_name=lists,
            ),
            s.tag(pick((node, node, area)), tag="disabled", **covering),
            s.tag(node, tag=pick(("removed", "members")), **covering),
            s.untag(tagged, tag=pick(rows[tagged].tags or ("disabled",)), **covering),
            s.move(page, parent, **{side: sibling_below(parent)}, **moving),
            s.move(text, area, **{side: sibling_below(area)}, **moving),
            s.move(node, **{side: sibling_below(rows[node].parent)}, **moving),
            s.move(node, **{side: sibling_below(rows[node].parent)}, **moving),
            s.rename(page, name or "e"),
            replace(retyping, tethered_descendant_node_aggregate_ids=tethered_ids),
            s.copy(node, parent if node == page else area, ids=copy_ids, source=point, at=point)
            if len(copied) < 8
            else writing,
            s.remove(node, **covering),
        ]
    )
