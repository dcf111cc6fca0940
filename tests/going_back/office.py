"""A desk at which each sending is a request of its own, with the pages `a` and `b`."""

from tests import site as s
from treering import commands


class Office:
    def __init__(self, desk):
        self.desk, self.look = desk, desk.look
        self.send(s.page("a"), s.page("b"))

    @property
    def position(self):
        return self.desk.transaction.position

    def send(self, *sent, author="editor"):
        """Returns the request's position, or None if it has made no event."""
        start = self.position
        self.desk.send(*sent, author=author)
        self.desk.transaction.end_request()
        return self.position if self.position > start else None

    def restore(self, id_, position, extent="page", ws="live"):
        return self.send(
            commands.RestoreNodes(
                workspace_name=ws,
                node_aggregate_id=id_,
                position=position,
                extent=extent,
                source_workspace_name="live",
            )
        )

    def undo(self, position, ws="live"):
        return self.send(commands.UndoRequests(workspace_name=ws, positions=(position,)))

    def children(self, id_, point=s.EN, ws="live"):
        return self.look(ws).children.get((id_, point), [])

    def value(self, id_, name, point=s.EN, ws="live"):
        return self.look(ws).rows[id_, point].properties.get(name)
