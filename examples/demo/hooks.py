from treering import CatchUpHook, NodeChange, Watch


class TitleWatcher(CatchUpHook):
    watch = Watch(workspaces=("live",), node_types="Harbour:Page", properties=("title",))

    def on_node_change(self, change: NodeChange) -> None:
        if change.before and change.after:
            old, new = (node.properties.get("title") for node in (change.before, change.after))
            print(f"{change.author} changed {change.node.point}: {old!r} -> {new!r}")
