"""A user's code, as the services of a run load it."""

import time

from treering import CatchUpHook, CommandHook

SLOW_PAGE = "slow"
SLOW_SECONDS = 0.05


def tag_of(event_id):
    return f"event-{event_id}"


class Witness(CatchUpHook):
    """Its every effect can be counted afterwards."""

    # No key, so that an event which is applied twice shows as two rows.
    tables = "CREATE TABLE witnessed (event_id text NOT NULL)"

    def __init__(self, context):
        super().__init__(context)
        self.version = context.options["version"]

    def on_after_event(self, event, envelope):
        self.context.execute("INSERT INTO witnessed VALUES (%s)", [envelope.id])

    def on_after_request(self, request):
        self.context.flush(tag_of(request.last.id))
        self.context.trigger("chaos", "witnessed", request.last.id)


class Dawdler(CommandHook):
    """Makes a request last long enough to be abandoned halfway."""

    def on_before_handle(self, command):
        is_slow = getattr(command, "node_aggregate_id", None) == SLOW_PAGE
        if is_slow and not self.context.caller.dry_run:
            time.sleep(SLOW_SECONDS)
        return command


def take_time(content):
    """An interceptor, so that most faults find a job running."""
    time.sleep(0.3)
