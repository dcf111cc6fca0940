"""Seeded random commands for the model of tests/site.py. Most of them are accepted."""

import random

from tests import site as s
from treering import TreeringError, commands

WORDS = ("harbour", "ferry", "market", "Été", "50%")
DRAFTS = ("review", "draft-a", "draft-b")


class RandomEditor:
    def __init__(self, client, seed, workspaces=True):
        self.random = random.Random(seed)
        self.accepted = []
        self._client = client
        self._uses_workspaces = workspaces
        self._count = 0

    def step(self):
        """Send one request of a few commands. Returns its result, or None if it was refused."""
        return self.send(self.plan())

    def plan(self):
        names = [each.name for each in self._client.graph.find_workspaces()]
        if self._uses_workspaces and self.random.random() < 0.2:
            return [self._workspace_command(names)]
        return self._edits(self.random.choice(names))

    def _edits(self, ws):
        nodes = s.tree(self._client.graph, self.random.choice((s.EN, *s.POINTS)), ws)
        return [self._node_command(nodes) for _ in range(self.random.choice((1, 1, 2, 3)))]

    def send(self, request):
        try:
            sent = self._client.send(*request, author=self.random.choice(("editor-1", "editor-2")))
        except TreeringError as refusal:
            if (
                refusal.grpc_code in ("INTERNAL", "UNAVAILABLE")
                or refusal.name == "EventCannotBeApplied"
            ):
                raise
            return None
        self.accepted += request
        return sent

    def _node_command(self, nodes):
        pick = self.random.choice
        self._count += 1
        new_id, point, ws = f"n{self._count}", nodes[0].point, nodes[0].workspace_name
        documents = [x for x in nodes[1:] if x.node_type_name not in ("Site:Area", "Site:Text")]
        parent = pick([nodes[0], *documents])
        sibling = pick([None, *(x.id for x in nodes if x.parent_id == parent.id)])
        name = pick((None, f"name-{self.random.randrange(30)}"))
        node_type = pick(("Site:Page", "Site:Article", "Site:Folder"))
        creation = s.create(
            new_id,
            parent.id,
            node_type,
            at=point,
            ws=ws,
            name=name,
            before=sibling,
            title=pick(WORDS),
        )
        if len(documents) < 4:
            return creation
        node = pick(documents)
        here = {"at": point, "ws": ws}
        own = {"at": node.origin, "ws": ws}
        covering = here | {"strategy": pick((s.ALL, s.BELOW))}
        area = pick([x for x in nodes if x.node_type_name == "Site:Area"] or [node])
        content = pick([x for x in nodes if x.node_type_name == "Site:Text"] or [node])
        tagged = pick([x for x in nodes if x.tags] or [node])
        side = {pick(("before", "after")): sibling}
        strategy = pick(("scatter", "gatherSpecializations", "gatherAll"))
        targets = s.ids(self.random.sample(documents, self.random.randrange(3)))
        return pick(
            [
                creation,
                creation,
                s.create(new_id, area.id, "Site:Text", text=pick(WORDS), **here),
                s.edit(node.id, title=pick((None, *WORDS)), **own),
                s.edit(node.id, rank=self.random.randrange(12), slug=pick(WORDS), **own),
                s.edit(content.id, text=pick(WORDS), at=content.origin, ws=ws),
                s.vary(node.id, pick(s.POINTS), source=node.origin, ws=ws),
                s.vary(pick((node, content)).id, pick(s.POINTS), source=node.origin, ws=ws),
                s.refer(node.id, *targets, note=pick(WORDS), **own),
                s.tag(
                    node.id, tag=pick(("disabled", "disabled", "removed", "members")), **covering
                ),
                s.untag(tagged.id, tag=pick(tagged.tags or ("disabled",)), **covering),
                s.move(node.id, parent.id, strategy=strategy, **side, **here),
                s.move(node.id, strategy=strategy, **side, **here),
                s.move(content.id, area.id, strategy=strategy, **here),
                s.rename(node.id, name or "name", ws=ws),
                s.retype(node.id, node_type, strategy=pick(("delete", "happypath")), ws=ws),
                s.copy(documents[-1].id, parent.id, source=point, **here),
                s.remove(pick((node, content)).id, **covering),
            ]
        )

    def _workspace_command(self, names):
        pick = self.random.choice
        name = pick(DRAFTS)
        if name not in names:
            return s.fork(name, pick(names))
        changed = [
            x.node for x in self._client.graph.content_graph(name).find_unpublished_changes()
        ]
        some = self.random.sample(changed, min(len(changed), 2))
        nodes = tuple(s.selection(x.id, at=x.origin)[0] for x in some)
        pages = tuple(commands.PageSelection(node_aggregate_id=x.id) for x in some)
        return pick(
            [
                s.publish(name),
                s.publish(name, rebase=True),
                s.rebase(name),
                s.rebase(name, "force"),
                s.rebase(name, "force"),
                commands.PublishIndividualNodesFromWorkspace(
                    workspace_name=name, nodes_to_publish=nodes
                ),
                commands.PublishIndividualNodesFromWorkspace(
                    workspace_name=name, pages_to_publish=pages
                ),
                commands.DiscardIndividualNodesFromWorkspace(
                    workspace_name=name, nodes_to_discard=nodes
                ),
                commands.ChangeBaseWorkspace(workspace_name=name, base_workspace_name=pick(names)),
                pick([s.discard(name), commands.DeleteWorkspace(workspace_name=name)]),
            ]
        )
