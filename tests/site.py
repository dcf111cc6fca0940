"""A small content model, and short ways to write commands for it."""

from treering import Point, commands

EN, DE, FR = (Point(language=each) for each in ("en", "de", "fr"))
POINTS = (EN, DE, FR)
ALL = commands.NodeVariantSelectionStrategy.ALL_VARIANTS
BELOW = commands.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS

DIMENSIONS = {"language": {"values": {"en": {"specializations": {"de": {}}}, "fr": {}}}}
NODE_TYPES = {
    "Site:Root": {"superTypes": {"Neos.ContentRepository:Root": True}},
    "Site:Document": {
        "abstract": True,
        "properties": {
            "title": {"type": "string"},
            "rank": {"type": "integer", "scope": "nodeAggregate"},
            "slug": {"type": "string", "scope": "specializations"},
            "data": {"type": "array"},
        },
        "references": {"related": {"properties": {"note": {"type": "string"}}}},
        "constraints": {"nodeTypes": {"*": False, "Site:Document": True, "Site:Area": True}},
    },
    "Site:Page": {
        "superTypes": {"Site:Document": True},
        "childNodes": {"main": {"type": "Site:Area"}},
    },
    "Site:Article": {
        "superTypes": {"Site:Page": True},
        "properties": {"layout": {"type": "string", "defaultValue": "wide"}},
        "childNodes": {"aside": {"type": "Site:Area"}},
    },
    "Site:Folder": {"superTypes": {"Site:Document": True}},
    "Site:Area": {"constraints": {"nodeTypes": {"*": False, "Site:Text": True}}},
    "Site:Text": {
        "properties": {"text": {"type": "string"}, "link": {"type": "reference"}},
        "constraints": {"nodeTypes": {"*": False}},
    },
}
MODEL = {"node_types": NODE_TYPES, "dimensions": DIMENSIONS, "document_type": "Site:Document"}

ROOT = commands.CreateRootNodeAggregateWithNode(
    node_aggregate_id="root", node_type_name="Site:Root"
)


def create(id_, parent, node_type, *, at=EN, ws="live", name=None, before=None, **values):
    """Tethered children are called ID-main and ID-aside."""
    return commands.CreateNodeAggregateWithNode(
        workspace_name=ws,
        node_aggregate_id=id_,
        node_type_name=node_type,
        origin_dimension_space_point=at,
        parent_node_aggregate_id=parent,
        succeeding_sibling_node_aggregate_id=before,
        node_name=name,
        initial_property_values=values,
        tethered_descendant_node_aggregate_ids={
            each: f"{id_}-{each}" for each in ("main", "aside")
        },
    )


def page(id_, parent="root", **options):
    return create(id_, parent, "Site:Page", **options)


def folder(id_, parent="root", **options):
    return create(id_, parent, "Site:Folder", **options)


def text(id_, page_id, **options):
    return create(id_, f"{page_id}-main", "Site:Text", **options)


def edit(id_, *, at=EN, ws="live", **values):
    return commands.SetNodeProperties(
        workspace_name=ws,
        node_aggregate_id=id_,
        origin_dimension_space_point=at,
        property_values=values,
    )


def vary(id_, target, *, source=EN, ws="live"):
    return commands.CreateNodeVariant(
        workspace_name=ws, node_aggregate_id=id_, source_origin=source, target_origin=target
    )


def references(name, *targets, **properties):
    listed = tuple(commands.ReferenceTarget(target=x, properties=properties) for x in targets)
    return commands.NamedReferences(reference_name=name, references=listed)


def refer(id_, *targets, name="related", at=EN, ws="live", **properties):
    return commands.SetNodeReferences(
        workspace_name=ws,
        source_node_aggregate_id=id_,
        source_origin_dimension_space_point=at,
        reference_name=name,
        references=references(name, *targets, **properties).references,
    )


def move(id_, parent=None, *, before=None, after=None, at=EN, ws="live", strategy="gatherAll"):
    return commands.MoveNodeAggregate(
        workspace_name=ws,
        node_aggregate_id=id_,
        dimension_space_point=at,
        relation_distribution_strategy=strategy,
        new_parent_node_aggregate_id=parent,
        new_preceding_sibling_node_aggregate_id=after,
        new_succeeding_sibling_node_aggregate_id=before,
    )


def rename(id_, name, *, ws="live"):
    return commands.ChangeNodeAggregateName(
        workspace_name=ws, node_aggregate_id=id_, new_node_name=name
    )


def retype(id_, node_type, *, strategy="delete", ws="live"):
    return commands.ChangeNodeAggregateType(
        workspace_name=ws, node_aggregate_id=id_, new_node_type_name=node_type, strategy=strategy
    )


def copy(id_, parent, *, ids=None, source=EN, at=EN, ws="live", name=None):
    return commands.CopyNodesRecursively(
        workspace_name=ws,
        source_node_aggregate_id=id_,
        source_dimension_space_point=source,
        target_dimension_space_point=at,
        target_parent_node_aggregate_id=parent,
        target_node_name=name,
        node_aggregate_id_mapping=ids or {},
    )


def _over_coverage(kind):
    def build(id_, *, at=EN, ws="live", strategy=ALL, **fields):
        return kind(
            workspace_name=ws,
            node_aggregate_id=id_,
            covered_dimension_space_point=at,
            node_variant_selection_strategy=strategy,
            **fields,
        )

    return build


remove = _over_coverage(commands.RemoveNodeAggregate)
disable = _over_coverage(commands.DisableNodeAggregate)
enable = _over_coverage(commands.EnableNodeAggregate)
tag = _over_coverage(commands.TagSubtree)
untag = _over_coverage(commands.UntagSubtree)


def fork(name, base="live"):
    return commands.CreateWorkspace(workspace_name=name, base_workspace_name=base)


def publish(name, rebase=False):
    return commands.PublishWorkspace(workspace_name=name, rebase=rebase)


def rebase(name, strategy="fail"):
    return commands.RebaseWorkspace(workspace_name=name, rebase_error_handling_strategy=strategy)


def discard(name):
    return commands.DiscardWorkspace(workspace_name=name)


def selection(*ids, at=EN):
    return tuple(commands.NodeSelection(node_aggregate_id=x, dimension_space_point=at) for x in ids)


def ids(nodes):
    """Of nodes, aggregates, references or subtree entries."""
    return [getattr(each, "node", each).id for each in nodes]


def tree(graph, point=EN, ws="live"):
    """All nodes in pre-order, hidden ones too."""
    subgraph = graph.subgraph(point, ws, excluded_tags=())
    return [x.node for root in subgraph.find_root_nodes() for x in subgraph.find_subtree(root.id)]
