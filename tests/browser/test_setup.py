import pytest
from playwright.sync_api import expect

from tests.support.upstream import tool
from tests.support.world import World

pytestmark = pytest.mark.once
SIGNIN = {"method": "headers", "credentials": [{"key": "token", "value": "stored-secret"}]}


def test_refresh_keeps_choices_and_agents_get_nothing_until_it_is_saved(visit, look, staff, server):
    world = World(server, signin=SIGNIN)
    page = visit(world.page, staff)
    expect(page.get_by_role("link", name="Review tools")).to_be_visible()
    page.get_by_label("Ask before running read").check()
    server.tools = [tool("read", description="Reads more."), tool("fresh", read_only=False)]
    page.get_by_role("button", name="Refresh tools").click()
    expect(page.get_by_role("row", name="fresh")).to_contain_text("New")
    expect(page.get_by_role("row", name="write")).to_contain_text("Dropped by the server")
    expect(page.get_by_label("Ask before running read")).to_be_checked()
    look(page, "refreshed")
    assert [entry["asks"] for entry in world.api.tools().values()] == [False, True]

    page.get_by_role("button", name="Save tool settings (v2)").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    expect(page.get_by_role("link", name="Review tools")).to_have_count(0)
    assert world.allow(world.call("read").json())["status"] == "succeeded"
    assert server.received("tools/call")[0][0]["Authorization"] == "stored-secret"

    page.get_by_role("link", name="Versions").click()
    expect(page.get_by_role("row", name="v1").last).to_contain_text("Help desk")
    expect(page.get_by_role("row", name="v2")).to_contain_text(staff.username)
    expect(page.get_by_text("On, asks first").first).to_be_visible()
    look(page, "versions")
    page.get_by_role("button", name="Restore v1").click()
    expect(page.get_by_text("Restored v1 as v3")).to_be_visible()
    page.goto("/admin/connectors/connector/")
    look(page, "connectors")


def test_a_refused_save_loses_nothing_that_was_typed(visit, staff, server):
    world = World(server, signin=SIGNIN)
    page = visit(world.page, staff)
    save = page.get_by_role("button", name="Save tool settings")
    page.get_by_label("URL").fill("https://127.0.0.1:1/mcp")
    save.click()
    expect(page.get_by_text("A stored value is never sent to another host")).to_be_visible()
    page.get_by_label("Value").fill("typed-secret")
    world.change(tools={"write": {"enabled": False}})
    save.click()
    expect(page.get_by_text("v2 was saved after you opened this page")).to_be_visible()
    expect(page.get_by_label("Value")).to_have_value("typed-secret")
    assert world.connector.latest.number == 2


def test_a_connector_can_be_switched_off_and_deleted(world, visit, staff):
    world.call("read")
    page = visit(world.page, staff)
    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_text("This connector is switched off")).to_be_visible()
    assert world.api.get("tools").json()["unavailable"][0]["code"] == "connector_disabled"
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("deleted successfully")).to_be_visible()
    assert world.api.get("tools").json() == {"tools": [], "guides": [], "unavailable": []}
