"""The OpenAPI description is valid, and true of what the services answer."""

import json

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests import site as s
from tests.access.rpcs import Rpcs
from tests.http.calling import FIND, Port, edit, node
from tests.manual import ROOT

pytestmark = pytest.mark.slow

WHOLE = json.loads((ROOT / "treering/v1/openapi.json").read_text())


def problems(value, part):
    """Here, a field that is not described is one."""
    schemas = WHOLE["components"]["schemas"]
    strict = {name: each | {"additionalProperties": False} for name, each in schemas.items()}
    schema = part["content"]["application/json"]["schema"] | {"components": {"schemas": strict}}
    return [each.message for each in Draft202012Validator(schema).iter_errors(value)]


def test_it_is_valid_and_has_the_protos_comments():
    validate(WHOLE)
    children = WHOLE["paths"]["/treering.v1.QueryService/FindChildNodes"]
    assert "sibling order" in children["get"]["description"]
    scope = WHOLE["components"]["schemas"]["Scope"]["properties"]
    assert scope["workspaceName"] == {"type": "string", "description": 'Default: "live".'}


def test_each_port_describes_its_own_rpcs_as_they_answer(start):
    site = start(http=True)
    site.send(s.page("ferries", title="Ferries"), s.refer("ferries", "ferries", note="Itself"))
    commands, worker = Port(site.command_service.url), Port(site.worker.url)
    served = [each.http.get("openapi.json").json()["paths"] for each in (commands, worker)]
    with Rpcs(site) as rpcs:
        offered = (x for x in rpcs.all if not x.method.client_streaming)
        paths = sorted(f"/treering.v1.{x.service}/{x.name}" for x in offered)
    assert sorted([*served[0], *served[1]]) == paths == sorted(WHOLE["paths"])
    assert "get" not in served[0]["/treering.v1.CommandService/Send"]

    for port, rpc, request in (
        (commands, "CommandService/Send", edit("ferries", rank=3)),
        (commands, "EventService/ListNodeEvents", {"nodeAggregateId": "ferries"}),
        (worker, FIND, node("ferries")),
        (worker, "QueryService/FindNodeAggregateById", node("ferries")),
        (worker, "SubscriptionService/ListSubscriptions", {}),
    ):
        operation = WHOLE["paths"][f"/treering.v1.{rpc}"]["post"]
        answer = port.post(rpc, request).raise_for_status().json()
        assert problems(request, operation["requestBody"]) == []
        assert problems(answer, operation["responses"]["200"]) == []
        assert problems(answer | {"unknown": 1}, operation["responses"]["200"])
    error = commands.post("CommandService/Send", edit("nowhere")).json()
    assert problems(error, WHOLE["components"]["responses"]["Error"]) == []
