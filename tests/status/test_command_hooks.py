"""Command hooks that crash or hang show on every replica, until their errors are cleared."""

import threading

import pytest

from tests import site as s
from tests.status.helpers import alarms, follow, run
from treering import CommandHook, CommandRefused, errors


@pytest.mark.slow
def test_crashes_and_timeouts_are_counted_and_refusals_are_not(scrape, start):
    released = threading.Event()

    class Moody(CommandHook):
        def on_before_handle(self, command):
            if (id_ := command.node_aggregate_id) == "refused":
                raise CommandRefused("No.")
            if id_ == "hang":
                released.wait(30)
            if id_ != "root":
                raise ValueError(f"not {id_}")
            return command

    site = start(command_hooks={"moody": {"class": Moody, "timeout": "500ms"}})
    other = site.connect(command_address=site.start_command_service().address)
    key = ("hookErrors", "command-hooks.moody")

    def fail(client, id_):
        with pytest.raises((errors.CommandHookFailed, CommandRefused)):
            client.send(s.folder(id_))

    fail(site.client, "refused")
    assert alarms(site) == {}
    fail(site.client, "a")
    fail(other, "b")
    seen = alarms(site)[key]
    assert seen["message"].endswith("has 2 errors. The newest: ValueError: not b")
    assert "in on_before_handle" in seen["trace"]
    assert {x.value for x in scrape().all("hook_uncleared_errors", hook="moody")} == {2}

    fail(other, "hang")
    released.set()
    assert follow(site, seen, "clear-errors").endswith("cleared: 2. Left in command-hooks: 1.\n")
    assert "1 error. The newest: It did not return" in alarms(site)[key]["message"]
    with pytest.raises(errors.InvalidArgumentException, match="'moody'"):
        site.client.clear_command_hook_errors("mody")
    run(site, "clear-errors", "command-hooks")
    assert alarms(site) == {}
