import pytest
from aiohttp import web

from studio.config.document import Invalid
from tests.studio.test_playground import Chat
from tests.support.signin import browser_of
from tests.support.upstream import tool
from tests.support.world import World, apply, error_of, unique


@pytest.fixture
def plan():
    apply(plans=[{"slug": (slug := unique("plan")), "name": "Team", "max_tools": 2}])
    return slug


def test_a_file_that_is_over_the_plan_changes_nothing(studio, server, plan):
    server.tools.append(tool("third"))
    with pytest.raises(Invalid, match="That is 3 tools, and the plan Team allows 2"):
        World(server, agent={"plan": plan})


def test_a_downgrade_holds_in_every_interface(studio, server, plan, staff):
    world = World(server, agent={"plan": plan})
    waiting = world.waiting_call()
    apply(plans=[{"slug": plan, "max_tools": 1}])
    assert error_of(world.api.get("tools")) == (409, "deployment_paused")
    assert error_of(world.call("read")) == (409, "deployment_paused")
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": world.name("read")},
    }
    headers = {"Accept": "application/json, text/event-stream"}
    assert (
        "paused" in world.api.http.post(f"{world.api.url}/mcp", json=message, headers=headers).text
    )
    chat = Chat(world, staff)
    assert "the plan Team allows 1" in chat.browser.get(chat.url).text
    assert world.allow(waiting)["status"] != "succeeded"
    assert server.calls == []

    apply(plans=[{"slug": plan, "max_tools": 2}])
    world.deploy()
    assert world.call("read").json()["status"] == "succeeded"


def test_a_rollback_brings_back_the_versions_but_no_tool_that_is_off(world, staff):
    world.change(guide="Second.", tools={"write": {"enabled": False}})
    world.deploy()
    assert "Second." in world.api.get("tools").text
    browser_of(staff).post(f"/admin/agents/agent/{world.agent.pk}/rollback/", {"number": 1})
    assert "Second." not in world.api.get("tools").text
    assert list(world.api.tools()) == [world.name("read")]


def test_a_guide_leaves_out_the_tools_that_the_agent_lacks(world):
    lines = [
        "Be careful.",
        f"- {world.name('read')}: Reads.",
        f"2. `{world.name('write')}` writes.",
    ]
    world.change(guide="\n".join(lines))
    world.deploy(connectors=[{"slug": world.slug, "tools": ["read"]}])
    assert world.api.get("tools").json()["guides"][0]["guide"] == "\n".join(lines[:2])


def test_calls_through_an_older_version_show_a_connector_as_failing(world):
    world.change(guide="Second.")
    world.server.on["tools/call"] = lambda *_: web.Response(status=401)
    world.call("read")
    assert world.connector.discovery.error_code == "credentials_rejected"
