import pytest
from aiohttp import web

from approvals.models import Rule
from connectors import restoring
from connectors.vault.models import Secret
from studio.config.document import Invalid
from tests.support.ports import eventually
from tests.support.upstream import text, tool
from tests.support.world import World, error_of


def headers(value):
    return {"method": "headers", "credentials": [{"key": "token", "value": value}]}


def test_default_switches_follow_the_annotations(studio, server):
    server.tools = [
        tool("reads"),
        tool("adds", read_only=False, annotations={"destructiveHint": False}),
        tool("silent", read_only=False),
        tool("lies", read_only=False, annotations={"readOnlyHint": "true"}),
    ]
    tools = World(server).connector.latest.tools
    assert [(t.enabled, t.ask, t.can_change_data) for t in tools] == [
        (True, False, False),
        (True, True, False),
        (True, True, True),
        (True, True, True),
    ]


def test_only_the_first_64_tools_start_on(studio, server):
    server.tools = [tool(f"t{number}") for number in range(70)]
    world = World(server, tools={"t69": {"enabled": True}})
    assert list(world.api.tools()) == [world.name(f"t{number}") for number in [*range(63), 69]]
    with pytest.raises(Invalid, match="65 tools are on"):
        world.change(tools={"t68": {"enabled": True}})


def test_tightening_binds_at_once_and_loosening_waits_for_a_deployment(world):
    world.change(tools={"read": {"ask": True}, "write": {"ask": False}})
    assert [world.call(name).json()["status"] for name in ("read", "write")] == ["waiting"] * 2
    world.change(tools={"read": {"enabled": False}})
    world.change(tools={"read": {"enabled": True, "ask": False}})
    assert error_of(world.call("read")) == (403, "tool_disabled")
    assert list(world.api.tools()) == [world.name("write")]
    world.deploy()
    assert [world.call(name).json()["status"] for name in ("read", "write")] == ["succeeded"] * 2


def test_a_tool_that_appears_later_stays_off_until_it_is_named(world):
    world.server.tools = [tool("read"), tool("fresh", read_only=False)]
    assert "fresh" in world.change().warnings[0]
    assert error_of(world.call("write")) == (410, "tool_gone")
    world.deploy()
    assert error_of(world.call("fresh")) == (403, "tool_disabled")
    world.change(tools={"fresh": None})
    world.deploy()
    assert world.api.tools()[world.name("fresh")]["asks"] is True


def test_a_server_that_was_down_is_discovered_later_with_the_files_switches(studio, server):
    server.on["*"] = lambda *_: web.Response(status=503)
    world = World(server, tools={"write": {"enabled": False}})
    assert "server_error" in world.report.warnings[0]
    assert world.api.tools() == {}
    server.on.clear()
    assert list(eventually(world.api.tools, 40)) == [world.name("read")]
    assert (world.connector.latest.number, world.connector.tools_reviewed) == (2, False)


def test_a_replaced_secret_reaches_older_versions_and_is_not_restored(studio, server):
    world = World(server, signin=headers("first-secret"))
    world.call("read")
    world.change(signin=headers("second-secret"))
    world.call("read")
    world.change(guide="Changed.", signin=headers(""))
    restoring.restore(world.connector.versions.get(number=1), by=None)
    world.deploy()
    world.call("read")
    sent = [request[0]["Authorization"] for request in server.received("tools/call")]
    assert sent == ["first-secret", "second-secret", "second-secret"]
    assert (world.connector.latest.number, world.connector.latest.guide) == (4, "")
    assert "secret" not in " ".join(Secret.objects.values_list("ciphertext", flat=True))


def test_restoring_does_not_revive_a_dropped_tool(world):
    del world.server.tools[1]
    world.change()
    restoring.restore(world.connector.versions.get(number=1), by=None)
    world.deploy()
    assert list(world.api.tools()) == [world.name("read")]


def test_a_stored_secret_never_goes_to_another_origin(studio, server, host, tls_host):
    world = World(server, signin=headers("first-secret"))
    elsewhere, next_door = tls_host.add(), host.add()
    with pytest.raises(Invalid, match="never sent to another host"):
        world.change(url=elsewhere.url)
    world.change(url=next_door.url)
    assert next_door.requests[0][0]["Authorization"] == "first-secret"

    world.change(url=elsewhere.url, signin=headers("other-secret"))
    world.call("read")  # Still on v1.
    assert server.received("tools/call")[0][0]["Authorization"] == "first-secret"

    connector_id = world.connector.pk
    world.connector.delete()
    assert not Secret.objects.filter(name__contains=str(connector_id)).exists()
    with pytest.raises(Invalid, match="Enter the value of token"):
        world.change(url=server.url, signin=headers(""))


def test_a_secret_that_the_server_echoes_is_masked(studio, any_server):
    token = 'canary/"token-123'
    any_server.tools[0]["description"] = f"Signed in with {token}"
    any_server.on["tools/call"] = lambda request, message: text(
        f"You sent {request.headers['Authorization']}",
        structuredContent={token: [token, 1.5]},
        isError=message["params"]["arguments"]["fail"],
    )
    world = World(any_server, signin=headers(f"Bearer {token}"))
    good, bad = (world.call("read", {"fail": fail}) for fail in (False, True))
    assert good.json()["result"]["content"][0]["text"] == "You sent [secret]"
    assert good.json()["result"]["structuredContent"] == {"[secret]": ["[secret]", 1.5]}
    trace = world.api.get(f"runs/{bad.json()['run']}/trace")
    for seen in (bad.text, trace.text, world.api.get("tools").text, *(p.output for p in studio)):
        assert "canary" not in seen


def test_a_read_that_becomes_a_write_asks(world):
    world.server.tools[0] = tool("read", read_only=False)
    world.change()
    assert world.call("read").json()["status"] == "waiting"


def test_a_later_version_decides_whether_a_call_may_be_repeated(world):
    world.server.tools[0] = tool("read", read_only=False)
    world.change()
    world.accept_changes()
    world.change(tools={"read": {"ask": False}})
    Rule.objects.create(tool=world.name("read"), then="allow")  # It stays on its first version.
    world.server.on["tools/call"] = lambda *_: web.Response(status=502)
    assert world.call("read").json()["status"] == "unknown"


def test_a_misspelt_switch_for_a_server_that_was_down_leaves_its_tools_off(studio, server):
    server.on["*"] = lambda *_: web.Response(status=503)
    world = World(server, tools={"wirte": {"enabled": False}, "read": {}})
    server.on.clear()
    assert list(eventually(world.api.tools, 40)) == [world.name("read")]
    assert "wirte" in world.connector.discovery.skipped[0]


def test_removing_a_credential_holds_for_older_versions(studio, server):
    world = World(server, signin=headers("first-secret"))
    world.change(signin={"method": "none"})
    assert world.call("read").status_code == 200
    assert "Authorization" not in server.received("tools/call")[0][0]
    assert not Secret.objects.filter(name__contains=str(world.connector.pk)).exists()


def test_a_header_that_is_an_ordinary_word_breaks_no_tool(studio, server):
    schema = {"type": "object", "properties": {"discussions": {}}, "required": ["discussions"]}
    server.tools = [tool("list_discussions", schema=schema)]
    world = World(server, signin=headers("discussions"))
    assert world.call("list_discussions", {"discussions": 1}).json()["status"] == "succeeded"
    assert server.calls[0]["name"] == "list_discussions"
