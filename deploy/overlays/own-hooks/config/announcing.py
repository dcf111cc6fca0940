"""Hooks that need only Treering can lie beside treering.yaml, and change without a new image."""

from treering import CatchUpHook, NodeChange, Watch


class Announcer(CatchUpHook):
    watch = Watch(workspaces=("live",), node_types="Site:Page")

    def on_node_change(self, change: NodeChange) -> None:
        self.context.log.info("page changed", page=change.node.id, author=change.author)
