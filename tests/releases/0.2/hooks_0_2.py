from msgspec.structs import replace

from treering import CatchUpHook, CommandHook, commands, events


class Segments(CommandHook):
    def on_before_handle(self, command):
        match command:
            case commands.CreateNodeAggregateWithNode(node_type_name="Site:Page"):
                segment = {"uriPathSegment": command.node_aggregate_id}
                values = command.initial_property_values | segment
                return replace(command, initial_property_values=values)
        return command


class Audit(CatchUpHook):
    tables = "CREATE TABLE audit (position bigint, author text, node text, point text, kinds text)"

    def on_node_change(self, change):
        node, kinds = change.node, ",".join(change.kinds)
        row = (change.position, change.author, node.id, node.point["language"], kinds)
        self.context.execute("INSERT INTO audit VALUES (%s, %s, %s, %s, %s)", row)


class FailsOnRemoval(CatchUpHook):
    def on_after_event(self, event, envelope):
        if isinstance(event, events.NodeAggregateWasRemoved):
            raise ValueError("Something went.")
