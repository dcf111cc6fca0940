"""A user's hook, whose every effect can be counted afterwards."""

from treering import CatchUpHook


def tag_of(position):
    return f"request-{position}"


class Witness(CatchUpHook):
    # No key, so that an event which is applied twice shows as two rows.
    tables = "CREATE TABLE witnessed (position bigint NOT NULL)"

    def on_after_event(self, event, envelope):
        self.context.execute("INSERT INTO witnessed VALUES (%s)", [envelope.position])

    def on_after_request(self, request):
        position = request.last.position
        self.context.flush(tag_of(position))
        self.context.trigger("chaos", "witnessed", position)
