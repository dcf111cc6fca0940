from treering import CatchUpHook, Watch


class TitleWatcher(CatchUpHook):
    watch = Watch(workspaces=("live",), node_types="Harbour:Page", properties=("title",))

    def on_node_change(self, change):
        if change.before and change.after:
            old, new = (node.properties.get("title") for node in (change.before, change.after))
            print(f"{change.author} changed {change.node.point}: {old!r} -> {new!r}")
