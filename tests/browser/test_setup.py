import json
import subprocess
import sys

import httpx
import pytest
from aiohttp import web
from playwright.sync_api import expect

from connectors.models import Connector
from connectors.webhooks import signing
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.upstream import text, tool
from tests.support.world import World, new_person, unique

pytestmark = pytest.mark.once
SIGNIN = {"method": "headers", "credentials": [{"key": "token", "value": "stored-secret"}]}


def test_refresh_keeps_choices_and_agents_get_nothing_until_it_is_saved(visit, look, staff, server):
    world = World(server, signin=SIGNIN)
    page = visit(world.page, staff)
    expect(page.get_by_role("link", name="Review tools")).to_be_visible()
    page.get_by_label("Ask before running read").check()
    server.tools = [server.tools[0], tool("fresh", read_only=False)]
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


def test_the_ticks_reach_the_guide_and_outlive_an_edit_of_the_url(studio, visit, staff, server):
    server.tools += [tool(f"extra{n}") for n in range(63)]
    page, slug = visit("/admin/connectors/connector/add/", staff), unique("crm")
    page.get_by_label("Name", exact=True).fill("A first thought")
    page.get_by_label("Description").fill("Customers.")
    page.get_by_label("Guide", exact=True).fill("Search first.")
    page.get_by_label("URL", exact=True).fill(server.url)
    page.get_by_role("button", name="Test connection").click()
    page.get_by_label("Agents may use write").uncheck()
    page.get_by_label("Agents may use extra62").check()
    page.get_by_label("Ask before running read").check()
    page.get_by_role("button", name="Discover tools and enrich guide").click()
    page.get_by_role("button", name="Accept").click()
    page.get_by_label("URL", exact=True).fill(server.url + "/")
    page.get_by_label("Name", exact=True).fill(slug)
    page.get_by_role("button", name="Create connector").click()
    expect(page.get_by_text("Now add it to an agent")).to_be_visible()
    saved = Connector.objects.get(slug=slug).latest
    assert ("__write" in saved.guide, f"{slug}__extra62" in saved.guide) == (False, True)
    assert [(t.enabled, t.ask) for t in saved.tools[:2]] == [(True, True), (False, True)]
    assert saved.tools[-1].enabled


def test_tools_that_a_check_found_outlive_an_edit_of_the_url(visit, staff, server):
    world = World(server)
    server.tools = [*server.tools, tool("fresh")]
    world.refresh()
    page = visit(world.page, staff)
    page.get_by_label("Agents may use fresh").check()
    page.get_by_label("URL", exact=True).fill(server.url + "?v=2")
    page.get_by_role("button", name="Save tool settings").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    assert "fresh" in Connector.objects.get(slug=world.slug).latest.enabled_tools


def test_a_refused_save_loses_nothing_that_was_typed(visit, look, staff, server):
    world = World(server, signin=SIGNIN)
    page = visit(world.page, staff)
    save = page.get_by_role("button", name="Save tool settings")
    page.get_by_label("URL", exact=True).fill("https://127.0.0.1:1/mcp")
    save.click()
    expect(page.get_by_text("A stored value is never sent to another host")).to_be_visible()
    page.locator("[name=headers_value]").fill("typed-secret")
    world.change(tools={"write": {"enabled": False}})
    save.click()
    expect(page.get_by_text("v2 was saved after you opened this page")).to_be_visible()
    expect(page.locator("[name=headers_value]")).to_have_value("typed-secret")
    assert world.connector.latest.number == 2
    expect(page.locator("#overtaken")).to_contain_text("write: switches changed")
    look(page, "overtaken")
    page.get_by_label("URL", exact=True).fill(server.url)
    page.get_by_label("Save this page over v2").check()
    page.get_by_role("button", name="Save tool settings (v3)").click()
    expect(page.get_by_text("Saved v3")).to_be_visible()


def test_ticks_outlive_enriching_the_guide_and_switching_off(world, visit, look, staff):
    world.server.tools[0]["description"] = "Reads more."
    world.refresh()
    page = visit(world.page, staff)
    page.get_by_label("Accept the new definition").check()
    page.get_by_label("Agents may use write").uncheck()
    page.get_by_role("button", name="Discover tools and enrich guide").click()
    page.get_by_role("button", name="Discard").click()
    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_text("This connector is switched off")).to_be_visible()
    look(page, "switched-off")
    page.get_by_role("button", name="Save tool settings").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    saved = world.connector.latest
    assert (saved.tools[0].description, saved.enabled_tools) == ("Reads more.", ["read"])


def test_enter_in_a_test_value_saves_nothing(studio, visit, look, staff, host):
    world = WebhookWorld(receiver := host.add(Receiver))
    receiver.answer = lambda _: web.Response(status=401, text="Bad signature")
    page = visit(world.page, staff)
    page.get_by_label("Description").fill("Not saved yet.")
    page.get_by_label("Test value").first.fill("a@example.com")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Send test")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#test")).to_contain_text("Bad signature")
    expect(page.locator("#state")).to_contain_text("Credentials rejected")
    look(page, "webhook-rejected")
    assert (world.connector.latest.number, len(receiver.requests)) == (1, 1)


@pytest.mark.parametrize("edit", ["headers", "added row", "removed row"])
def test_leaving_for_versions_asks_first(studio, visit, staff, host, edit):
    page, asked = visit(WebhookWorld(host.add(Receiver)).page, staff), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    if edit == "headers":
        page.get_by_text("Headers and query parameters").click()
        page.get_by_label("Headers", exact=True).fill("X-Version: 2")
    elif edit == "added row":
        page.get_by_role("button", name="Add a parameter").click()
        page.keyboard.type("priority")
    else:
        page.locator("#parameters").get_by_role("button", name="Remove").last.click()
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Versions").click(no_wait_after=True)
    page.get_by_role("button", name="Save tool settings").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    assert asked == ["beforeunload"]


def test_a_phone_shows_the_whole_state_in_the_list(world, visit, staff):
    page = visit(f"/admin/connectors/connector/?q={world.slug}", staff)
    page.set_viewport_size({"width": 320, "height": 800})
    expect(page.locator(".field-state .badge")).to_be_in_viewport(ratio=1, timeout=2000)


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


@pytest.mark.parametrize("goes_back", [False, True])
def test_an_old_agent_page_cannot_switch_it_back_on(world, visit, staff, goes_back):
    page = visit(world.agent.get_absolute_url(), staff)
    world.deploy(enabled=False)
    if goes_back:
        page.goto("/inbox/")
        page.go_back()
    page.get_by_role("button", name="Save without deploying").click()
    expect(page.get_by_text("changed after you opened the page")).to_be_visible()
    page.goto(world.agent.get_absolute_url())
    page.get_by_text("Grants, limits and options").click()
    page.get_by_label("Rate limit").fill("5")
    page.get_by_role("button", name="Save without deploying").click()
    expect(page.get_by_text("was changed successfully")).to_be_visible()
    assert (world.agent.enabled, world.agent.rate_limit) == (False, 5)


def test_a_webhook_tool_is_set_up_tested_and_versioned(visit, look, staff, host):
    receiver, slug = host.add(Receiver), unique("escalate")
    page = visit("/admin/connectors/connector/", staff)
    page.get_by_role("link", name="Add webhook tool").click()
    page.get_by_label("Name", exact=True).fill(slug)
    page.get_by_label("Description").fill("Hand over to the help desk.")
    page.get_by_label("URL", exact=True).fill(receiver.url)
    page.get_by_label("Sign-in").select_option("Headers")
    page.locator("[name=headers_value]").fill("Bearer desk-token")
    for name, kind in (("email", "string"), ("priority", "integer")):
        page.get_by_role("button", name="Add a parameter").click()
        page.get_by_label("Parameter name").last.fill(name)
        page.get_by_role("combobox", name="Type").last.select_option(kind)
    page.get_by_label("Required").first.select_option("Yes")
    page.get_by_role("button", name="Send test").click()
    expect(page.get_by_text('"email" is a required property')).to_be_visible()
    page.get_by_label("Test value").first.fill("a@example.com")
    page.get_by_label("Test value").last.fill("2")
    page.get_by_role("button", name="Send test").click()
    expect(page.get_by_text("Ticket 7")).to_be_visible()
    [(request, body)] = receiver.requests
    assert json.loads(body)["args"] == {"email": "a@example.com", "priority": 2}
    assert request.headers["Authorization"] == "Bearer desk-token"
    look(page, "webhook")

    page.get_by_role("button", name="Create connector (v1)").click()
    expect(page.get_by_text(f"Created {slug} (v1)")).to_be_visible()
    page.get_by_label("Only reads data").check()
    page.get_by_role("button", name="Save tool settings (v2)").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    second, first = Connector.objects.get(slug=slug).versions.all()
    assert (first.tools[0].ask, second.tools[0].ask, len(receiver.requests)) == (True, False, 1)
    assert second.tools[0].definition["inputSchema"]["required"] == ["email"]


def test_only_permitted_staff_reveal_and_rotate_the_signing_secret(visit, look, staff):
    address, before = "/admin/accounts/organisation/", signing.secret()
    expect(visit(address, staff).get_by_text("You may not open this page")).to_be_visible()
    page = visit(address, new_person(is_staff=True, is_superuser=True))
    assert before not in page.content()
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("pre")).to_have_text([before, signing.for_libraries(before)])
    look(page, "organisation")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Rotate").click()
    expect(page.get_by_text("Rotated.")).to_be_visible()
    assert page.locator("pre").first.inner_text() == signing.secret() != before


def test_the_snippets_on_the_agents_page_work(world, visit, look, staff):
    page = visit(world.agent.get_absolute_url(), staff)
    page.get_by_role("button", name="Make a key").click()
    expect(page.locator("#connect")).to_contain_text("csa_")
    curl, python, settings = page.locator("#connect pre").all_text_contents()
    page.get_by_text("mcp.json").click()
    look(page, "connect")
    assert world.name("read") in subprocess.check_output(f"{curl} -s", shell=True, text=True)
    assert world.name("read") in subprocess.check_output([sys.executable, "-c", python], text=True)
    entry = json.loads(settings)["mcpServers"]["studio"]
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert httpx.post(entry["url"], headers=entry["headers"], json=ping).json()["result"] == {}


def test_a_runs_page_lists_its_files(world, visit, look, staff):
    world.server.on["tools/call"] = lambda *_: text("row " * 10_000)
    page = visit(f"/runs/{world.call('read').json()['run']}/", staff)
    look(page, "files")
    with page.expect_download() as download:
        page.get_by_role("link", name="_tool_output/mcp/").click()
    assert json.loads(download.value.path().read_text()) == text("row " * 10_000)


def test_plain_headers_are_typed_checked_and_compared(visit, look, staff, world):
    page = visit(world.page, staff)
    page.get_by_text("Headers and query parameters").click()
    page.get_by_label("Headers", exact=True).fill("X-Api-Key: 123")
    page.get_by_label("Query parameters", exact=True).fill("region")
    page.locator("#save button").click()
    expect(page.get_by_text("X-Api-Key looks like a credential")).to_be_visible()
    expect(page.get_by_text("Write each line as name=value")).to_be_visible()
    look(page, "plain-headers")

    page.get_by_label("Headers", exact=True).fill("X-Api-Version:2 \n\nX-Url: https://a.test")
    page.get_by_label("Query parameters", exact=True).fill("region=eu")
    page.locator("#save button").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    saved = world.connector.latest
    assert saved.headers == {"X-Api-Version": "2", "X-Url": "https://a.test"}
    expect(page.get_by_label("Query parameters", exact=True)).to_have_value("region=eu")
    page.get_by_role("link", name="Versions").click()
    expect(page.get_by_text("X-Api-Version: 2")).to_be_visible()
