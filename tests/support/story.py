"""The main job, told only with the commands and the API, so that any installation can play it."""

import json

from tests.support.processes import command
from tests.support.world import Api, unique


def play(server, url, **settings):
    slug, agent, person = unique("crm"), unique("agent"), unique("person")
    signin = {"method": "headers", "credentials": [{"key": "token", "value": "Bearer ${TOKEN}"}]}
    file = {
        "people": [{"username": person}],
        "connectors": [{"slug": slug, "url": server.url, "signin": signin}],
        "agents": [{"slug": agent, "connectors": [slug], "approvers": [person]}],
    }
    applied = command("apply", "-", stdin=json.dumps(file), TOKEN="the-crm-token", **settings)
    assert applied.returncode == 0, applied.stderr
    api = Api(command("key", agent, **settings).stdout.removesuffix("\n"), url)
    approver = Api(command("token", person, **settings).stdout.removesuffix("\n"), url)

    asks = {name: tool["asks"] for name, tool in api.tools().items()}
    assert asks == {f"{slug}__read": False, f"{slug}__write": True}

    read = api.call(f"{slug}__read", {"id": 1})
    assert (read.status_code, read.json()["result"]["structuredContent"]) == (200, {"id": 1})
    assert server.received("tools/call")[0][0]["Authorization"] == "Bearer the-crm-token"

    first, second = (api.call(f"{slug}__write", {"n": n}) for n in (1, 2))
    assert (first.status_code, first.json()["status"]) == (202, "waiting")
    waiting = approver.get("approvals").json()["results"]
    assert [approval["arguments"] for approval in waiting] == [{"n": 1}, {"n": 2}]
    assert len(server.calls) == 1

    assert approver.decide(first.json(), "allow").status_code == 200
    assert approver.decide(second.json(), "deny", note="Wrong customer").status_code == 200
    assert api.ended(first.json())["status"] == "succeeded"
    denied = api.ended(second.json())
    assert (denied["status"], denied["error"]["code"]) == ("denied", "denied")
    assert "Wrong customer" in denied["error"]["message"]
    assert [call["arguments"] for call in server.calls] == [{"id": 1}, {"n": 1}]
    return api
