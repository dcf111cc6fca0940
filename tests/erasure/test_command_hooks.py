"""What command hooks leave behind may hold values that never reached the log."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.erasure.site import MARKER, REASON, marked_tables
from treering import CommandHook, commands, errors


class Diverting(CommandHook):
    command_types = (commands.SetNodeProperties,)

    def on_before_handle(self, command):
        if "slug" in command.property_values:
            raise ValueError(command.property_values["slug"])
        return replace(command, node_aggregate_id="other", property_values={"title": "Plain"})


def test_they_go_with_the_node_that_they_were_sent_for(start):
    site = start(command_hooks={"diverting": Diverting})
    site.send(s.folder("person"), s.folder("other"))
    sent = site.send(s.edit("person", title=MARKER))
    for id_, slug in (("person", MARKER), ("other", "stays")):
        with pytest.raises(errors.CommandHookFailed):
            site.send(s.edit(id_, slug=slug))
    assert marked_tables(site) == {"log.command_notes", "log.hook_errors"}

    site.client.erase(nodes=["person"], reason=REASON)

    assert marked_tables(site) == set()
    (effect,) = site.client.explain(sent).request.commands[0].effects
    assert [(x.field, x.before) for x in effect.changes] == [
        ("nodeAggregateId", '"person"'),
        ("propertyValues.title", ""),
    ]
    (stored,) = site.client.command_service_status().uncleared_errors
    assert (stored.count, stored.newest.message) == (2, "ValueError: stays")
