"""One of each: a command hook, a catch-up hook with a table, and a projection."""

import math

from msgspec.structs import replace

from treering import CatchUpHook, CommandHook, NodeChange, Projection, Watch, commands, events


class ReadingTime(CommandHook):
    """Whoever writes a page's text also sets its reading time, in the same event."""

    def on_before_handle(self, command: commands.Command) -> commands.Command:
        match command:
            case commands.CreateNodeAggregateWithNode(initial_property_values={"text": text}):
                values = command.initial_property_values | self._reading_time(text)
                return replace(command, initial_property_values=values)
            case commands.SetNodeProperties(property_values={"text": text}):
                values = command.property_values | self._reading_time(text)
                return replace(command, property_values=values)
        return command

    def _reading_time(self, text: object) -> dict[str, int]:
        words = len(text.split()) if isinstance(text, str) else 0
        return {"readingMinutes": math.ceil(words / self.context.options["wordsPerMinute"])}


class AuditLog(CatchUpHook):
    """Who changed which published page. Its rows commit with the graph's."""

    watch = Watch(workspaces=("live",), node_types="Blog:Page")
    tables = """
        CREATE TABLE audit_log (
            position bigint, author text, page text, change text, properties text[]
        )
    """

    def on_node_change(self, change: NodeChange) -> None:
        kinds = "+".join(change.kinds)
        self.context.execute(
            "INSERT INTO audit_log VALUES (%s, %s, %s, %s, %s)",
            [change.position, change.author, change.node.id, kinds, list(change.properties)],
        )


class Activity(Projection):
    """How many edits each author has made, drafts included. It has a position of its own."""

    tables = "CREATE TABLE activity (author text PRIMARY KEY, edits integer NOT NULL)"

    def apply(self, event: events.Event, envelope: events.Envelope) -> None:
        if isinstance(event, events.NodeEvent) and not envelope.published_from:
            self.context.execute(
                "INSERT INTO activity VALUES (%s, 1) "
                "ON CONFLICT (author) DO UPDATE SET edits = activity.edits + 1",
                [envelope.author],
            )
