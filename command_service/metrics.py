"""What the command service tells Prometheus."""

from treering._server.telemetry.metrics import Counter, Durations, Lookup

REQUESTS = Counter(
    "treering_write_requests_total", "Requests that the writer answered.", "repository", "outcome"
)
COMMANDS = Counter(
    "treering_commands_total", "Commands in accepted requests.", "repository", "command"
)
TRANSACTION_SECONDS = Durations(
    "treering_write_batch_duration_seconds",
    "A writer's transaction, from asking for the lock until the commit.",
    "repository",
)
REMOTE_HOOK_SECONDS = Durations(
    "treering_remote_hook_duration_seconds",
    "Calls of a remote command hook.",
    "repository",
    "hook",
    "code",
)
TURNED_AWAY = Counter(
    "treering_write_requests_turned_away_total",
    "Requests that were refused because too many waited for the writer.",
    "repository",
)
WAITING = Lookup(
    "treering_write_requests_waiting", "Requests that wait for the writer.", ("repository",)
)
SCHEDULED = Lookup(
    "treering_scheduled_requests",
    "Scheduled requests that wait, or whose refusal nobody has dismissed.",
    ("repository", "status"),
)
OVERDUE = Lookup(
    "treering_schedule_overdue_seconds",
    "How long the oldest waiting request has been due.",
    ("repository",),
)
HEAD = Lookup("treering_log_position", "The position of the newest event.", ("repository",))
