"""A hook that writes a row for each event."""

from treering import CatchUpHook


class Journal(CatchUpHook):
    tables = "CREATE TABLE journal (position bigint, node text)"

    def on_after_event(self, event, envelope):
        row = (envelope.position, getattr(event, "node_aggregate_id", None))
        self.context.execute("INSERT INTO journal VALUES (%s, %s)", row)


def journal(site):
    return [position for (position,) in site.sql("SELECT position FROM journal ORDER BY 1")]
