import pytest
from aiohttp import web
from playwright.sync_api import expect

from studio.accounts.actions import invitation_link
from tests.browser.test_studio import accept_the_guide
from tests.support.upstream import tool
from tests.support.world import Api, error_of, unique

pytestmark = pytest.mark.once


def test_from_an_invitation_to_an_allowed_and_a_denied_call(visit, look, staff, server):
    server.tools.append(tool("wipe", read_only=False, description="Deletes <b>everything</b>."))
    server.on["*"] = lambda request, _: (
        None
        if request.headers["Authorization"] == "Bearer right-token"
        else web.Response(status=401)
    )
    link, slug = invitation_link(staff), unique("crm")
    page = visit(link)
    look(page, "invitation")
    page.get_by_label("New password", exact=True).fill("a long enough phrase")
    page.get_by_label("confirmation").fill("a long enough phrase")
    page.get_by_role("button", name="Save and sign in").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    expect(visit(link).get_by_text("This link no longer works")).to_be_visible()

    page.get_by_role("link", name="Set-up").click()
    look(page, "admin-home")
    page.goto("/admin/connectors/connector/add/")
    create = page.get_by_role("button", name="Create connector (v1)")
    expect(create).to_be_disabled()
    expect(page.get_by_text("Still needed: Name, Description, Guide, URL.")).to_be_visible()
    page.get_by_label("Name", exact=True).fill(slug)
    page.get_by_label("Description").fill("Our customers.")
    page.get_by_label("Guide", exact=True).fill("Read before you write.")
    page.get_by_label("URL", exact=True).fill(server.url)
    expect(page.locator("[name=headers_value]")).to_be_hidden()
    page.get_by_label("Sign-in").select_option("Headers")
    page.locator("[name=headers_value]").fill("Bearer wrong-token")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("The server rejected the credentials")).to_be_visible()
    page.locator("[name=headers_value]").fill("Bearer right-token")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("Found 3 tools")).to_be_visible()
    expect(page.get_by_text("Deletes <b>everything</b>.")).to_be_visible()
    expect(page.get_by_label("Ask before running read")).not_to_be_checked()
    expect(page.get_by_label("Ask before running write")).to_be_checked()
    page.get_by_label("Agents may use wipe").uncheck()
    look(page, "setup")
    accept_the_guide(page)
    create.click()
    expect(page.get_by_text(f"Created {slug} (v1)")).to_be_visible()
    assert "right-token" not in page.content()
    expect(page.locator("[name=headers_value]")).to_be_empty()

    page.goto("/admin/agents/agent/add/")
    page.get_by_label("Name:").fill(unique("Help desk"))
    page.get_by_label(slug).check()
    page.get_by_role("button", name="Save and deploy").click()
    expect(page.get_by_text("No keys yet")).to_be_visible()
    page.get_by_role("button", name="Make a key").click()
    api = Api(page.locator("#new-key pre").first.inner_text())
    look(page, "agent")
    assert list(api.tools()) == [f"{slug}__read", f"{slug}__write"]
    assert api.call(f"{slug}__read").json()["status"] == "succeeded"

    inbox = visit("/inbox/")
    look(inbox, "login")
    inbox.get_by_label("Username").fill(staff.username)
    inbox.get_by_label("Password").fill("a long enough phrase")
    inbox.get_by_role("button", name="Sign in").click()
    expect(inbox.get_by_text("Nothing is waiting for you")).to_be_visible()
    allowed = api.call(f"{slug}__write", {"text": "first"}).json()
    inbox.get_by_role("button", name="Allow", exact=True).dblclick()
    assert api.ended(allowed)["status"] == "succeeded"
    expect(inbox.locator(".verdict")).to_be_visible()
    denied = api.call(f"{slug}__write", {"text": "second"}).json()
    inbox.get_by_label("Note").fill("Not this customer")
    inbox.get_by_role("button", name="Deny", exact=True).click()
    assert "Not this customer" in api.ended(denied)["error"]["message"]
    assert [call["arguments"] for call in server.calls] == [{}, {"text": "first"}]

    inbox.get_by_role("link", name="History").click()
    expect(inbox.get_by_role("listitem")).to_contain_text(["Not this customer", "It ran."])
    look(inbox, "history")
    inbox.goto(f"/admin/calls/run/{denied['run']}/change/")
    expect(inbox.locator("#inspector")).to_contain_text("Denied")
    look(inbox, "run")

    page.reload()
    assert api.secret not in page.content()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("Revoked")).to_be_visible()
    assert error_of(api.get("tools")) == (401, "key_revoked")
