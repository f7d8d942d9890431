import base64

import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from connectors.models import Connector
from tests.support.pictures import PICTURE, WIDTH
from tests.support.upstream import text
from tests.support.world import apply, new_person, unique

pytestmark = pytest.mark.once
PHONE, WIDE = {"width": 320, "height": 640}, {"width": 1280, "height": 720}


def test_the_chosen_step_is_in_view_and_survives_reload_and_back(visit, look, staff, world):
    calls = [world.call("read", {"mark": f"mark-{n}."}).json() for n in range(30)]
    page = visit(f"/runs/{calls[0]['run']}/", staff)
    details = page.locator("#inspector")
    page.locator(f"#row-{calls[20]['id']}").click()
    expect(details).to_contain_text("mark-20.")
    expect(page.locator("#board [aria-current]")).to_be_in_viewport()
    page.set_viewport_size(PHONE)
    page.locator(f"#row-{calls[25]['id']}").click()
    expect(details.get_by_text("mark-25.")).to_be_in_viewport()
    page.reload()
    expect(details).to_contain_text("mark-25.")
    page.go_back()
    expect(details).to_contain_text("mark-20.")
    look(page, "run-long")


@pytest.mark.parametrize("size", [PHONE, WIDE], ids=["phone", "wide"])
def test_the_result_of_a_call_comes_into_view(visit, look, staff, world, size):
    picture = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PICTURE).decode()}
    answers = [text("line\n" * 40), text("line\n" * 40), {"content": [picture]}]
    world.server.on["tools/call"] = lambda *_: answers.pop(0)
    page = visit(f"/playground/agent/{world.agent.pk}/", staff)
    page.set_viewport_size(size)
    page.get_by_label("Call a tool yourself").select_option(world.name("read"))
    for number in range(3):
        page.evaluate("scrollTo(0, 0)")
        page.get_by_role("button", name="Call", exact=True).click()
        expect(page.get_by_text("Succeeded").nth(number)).to_be_in_viewport()
    image = page.get_by_alt_text("Image 1 of the result")
    expect(image).to_have_js_property("naturalWidth", WIDTH)
    expect(image).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    look(page, "playground-image")
    assert len(world.server.calls) == 3


def test_a_double_click_deploys_once_and_says_so(visit, look, staff, world):
    apply(connectors=[{"slug": (gone := unique("gone")), "url": world.server.url}])
    world.deploy(connectors=[world.slug, gone])
    world.change(guide="Second.")
    Connector.objects.get(slug=gone).delete()
    page = visit(world.agent.get_absolute_url(), staff)
    page.get_by_label("Name:").fill("Renamed")
    page.get_by_role("button", name="Save and deploy").dblclick()
    expect(page.get_by_text("Renamed is deployed")).to_be_visible()
    assert world.agent.deployment.number == 3
    page.get_by_text("Earlier deployments").click()
    look(page, "agent-earlier")
    page.get_by_role("button", name="Roll back the rest").click()
    expect(page.get_by_text(f"Rolled back to Deployment 2 without {gone} v1")).to_be_visible()

    page.goto("/admin/agents/agent/add/")
    page.get_by_label("Name:").press_sequentially("1Password")
    page.get_by_role("button", name="Save and deploy").click()
    expect(page.get_by_text("1Password is deployed")).to_be_visible()
    page.goto("/admin/agents/agent/")
    look(page, "agents")


def test_the_date_filter_keeps_the_search(visit, look, world):
    auditor = new_person(is_staff=True)
    auditor.groups.add(Group.objects.get(name="Auditors"))
    world.allow(world.waiting_call())
    world.call("read")
    page = visit(f"/admin/calls/call/?q={world.name('write')}", auditor)
    page.get_by_label("From").fill("2020-01-01")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("link", name="From 1 Jan 2020")).to_be_visible()
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    look(page, "calls-filtered")
    page.get_by_label("To", exact=True).fill("2020-01-02")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.goto(f"/admin/audit/entry/?who={world.approver.username}")
    look(page, "audit")
    page.get_by_role("link", name="CRM · write").click()
    expect(page.locator("#inspector")).to_contain_text("write ran")
