"""Plain headers and query parameters, by every way in."""

import json

import pytest
from django.core.exceptions import ValidationError

from connectors import actions
from connectors.importing import files, library
from connectors.models import Connector
from studio.config.document import Invalid
from tests.support.ports import eventually
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.signin import CASES, Case
from tests.support.world import World, as_person, unique

EXTRAS = {"headers": {"Notion-Version": "2022-06-28"}, "query": {"region": "eu west&1"}}


def test_they_go_with_every_request_to_an_mcp_server(studio, any_server):
    seen = []
    any_server.on["*"] = lambda request, _: seen.append(
        (request.headers["Notion-Version"], request.query["region"])
    )
    assert World(any_server, **EXTRAS).status("read") == "succeeded"
    assert set(seen) == {("2022-06-28", "eu west&1")}


@pytest.mark.parametrize("name", CASES)
def test_they_go_with_any_sign_in(studio, host, aws, name):
    it = Case(name, host, aws, kind="webhook")
    it.world.change(**EXTRAS)
    it.world.deploy()
    handle, seen = it.world.server.handle, []

    async def watch(request):
        seen.append((request.headers.get("Notion-Version"), request.query.get("region")))
        return await handle(request)

    it.connect()
    it.world.server.handle = watch
    assert it.call().json()["status"] == "succeeded"
    assert seen[-1] == ("2022-06-28", "eu west&1")


def test_an_argument_cannot_replace_one(studio, host):
    world = WebhookWorld(receiver := host.add(Receiver), method="GET", query={"email": "fixed"})
    world.send("other@example.com")
    assert receiver.requests[0][0].query.getall("email") == ["fixed"]


@pytest.mark.parametrize(
    ("extras", "says"),
    [
        ({"headers": {"Authorization": "Bearer x"}}, "looks like a credential"),
        ({"query": {"api_key": "x"}}, "looks like a credential"),
        ({"headers": {"Host": "elsewhere"}}, "sets the Host header itself"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "one line"),
        ({"headers": {"X-A": "1", "x-a": "2"}}, "differ only in case"),
    ],
)
def test_what_cannot_be_one(world, extras, says):
    with pytest.raises(Invalid, match=says):
        world.change(**extras)


def test_the_staff_api_reads_changes_and_clears_them(world, staff):
    http, path = as_person(staff).http, f"staff/connectors/{world.slug}"
    assert http.patch(path, json=EXTRAS).json().items() >= EXTRAS.items()
    assert http.patch(path, json={"name": "Other"}).json().items() >= EXTRAS.items()
    assert "headers" not in http.patch(path, json={"headers": {}}).json()


def imported(**server):
    file = json.dumps({"mcpServers": {unique("crm"): server}}).encode()
    return files.install(file, by=None).connectors[0]


def test_an_import_keeps_settings_apart_from_secrets(studio, server):
    settings = {"Notion-Version": "2022-06-28", "X-Account-Id": "12345678", "X-Env": "production"}
    secrets = {"Authorization": "Bearer canary", "X-Tenant-Hint": "4f9Xk2Lm8Qp1Zr7T"}
    version = imported(url=f"{server.url}?region=eu", headers=settings | secrets).latest
    assert (version.url, version.headers, version.query) == (server.url, settings, {"region": "eu"})
    assert actions.stored_secrets(version) == secrets


@pytest.mark.parametrize(
    ("lists", "enabled"),
    [
        ({"includeTools": ["read"]}, ["read"]),
        ({"tools": ["write"]}, ["write"]),
        ({"tools": ["*"]}, ["read", "write"]),
        ({"tools": []}, []),
        ({"tools": {"include": ["read"]}}, ["read"]),
        ({"tools": {"exclude": ["write"]}}, ["read"]),
        ({"tools": {"read": True}}, ["read"]),
        ({"tools": {"write": {"enabled": False}}}, ["read"]),
        ({"disabled_tools": ["write"]}, ["read"]),
        ({"tools": {"write": False}}, ["read"]),
        ({"includeTools": ["read", "write"], "excludeTools": ["write"]}, ["read"]),
        ({"includeTools": ["raed"]}, []),
    ],
)
def test_an_import_switches_on_only_the_tools_that_it_includes(studio, server, lists, enabled):
    rows = Connector.objects.filter(pk=imported(url=server.url, **lists).pk)
    tools = eventually(lambda: rows.get().latest.tools)
    assert [tool.name for tool in tools if tool.enabled] == enabled


def test_only_named_tools_also_holds_for_a_connector_that_exists(world):
    world.change(only_named_tools=True, tools={"read": {}})
    assert world.status("read") == "succeeded"
    assert world.call("write").json()["error"]["code"] == "tool_disabled"
    world.change(only_named_tools=True, tools={"read": {}, "write": {}})
    assert world.connector.latest.enabled_tools == ["read", "write"]


def test_a_header_that_may_be_a_credential_is_not_published(studio, server):
    world = World(server, headers={"X-Acme": "Zk3pQ9vX2mL7aRt8YwB1"})
    with pytest.raises(ValidationError, match="X-Acme may be a credential"):
        library.publish(world.connector.latest, by=None)
