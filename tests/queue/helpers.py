from tests.staging import command_line
from treering.testing import eventually

ORDERS = {"shop": ["ordered"]}
ALL_CONTENT = ("after_add", "after_edit", "after_delete", "after_publish")


def drain(queue, subscriber):
    """Pulls and acknowledges all that is due."""
    messages = []
    while pulled := queue.pull(subscriber, 1000):
        assert queue.acknowledge(*pulled) == len(pulled)
        messages += pulled
    return messages


def data(messages):
    return [each.data for each in messages]


def summary(queue, subscriber):
    return next(each for each in queue.summary().subscribers if each.name == subscriber)


def wait_for_counts(queue, subscriber, **counts):
    eventually(lambda: all(getattr(summary(queue, subscriber), x) == counts[x] for x in counts))


def let_time_pass(sandbox):
    """Ends all leases and delays."""
    sandbox.sql("UPDATE treering_worker.queue_items SET due_at = now() WHERE due_at > now()")


def run_command(sandbox, *arguments):
    return command_line(sandbox, "queue", *arguments)
