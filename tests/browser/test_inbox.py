import json

import pytest
from playwright.sync_api import expect

from approvals.models import Approval
from tests.support.mcp import Mcp
from tests.support.pages import SWITCHES, browser_on
from tests.support.ports import eventually
from tests.support.world import World

pytestmark = pytest.mark.once


def test_arguments_are_shown_whole_and_as_text(world, visit, look):
    arguments = {
        "customer_id": "C-101",
        "amount": 180.5,
        "reason": "Twice.\n<img src=x onerror=alert(1)> pay\u202etxt.exe\u200b\0\ud800\U000e0041",
        "flags": ["true", True, "", None],
        "address": {"city": "Zürich", "lines": [{"street": "x" * 120}]},
    }
    world.waiting_call(arguments)
    world.waiting_call()
    page = visit("/inbox/", world.approver)
    card = page.locator(".card").first
    expect(card).to_contain_text("CRM · write Can change data 30 min left")
    expect(card).to_contain_text("Help desk")
    expect(card.locator(".fields").first).to_contain_text("<img src=x onerror=alert(1)>")
    expect(card.locator("mark")).to_have_text(["U+202E", "U+200B", "U+0000", "U+D800", "U+E0041"])
    expect(page).to_have_title("(2) Inbox · Connector Studio")
    look(page, "inbox")
    card.get_by_text("Exact JSON").click()
    assert json.loads(card.locator("pre").inner_text()) == arguments


def test_the_warning_about_an_identical_call_follows_that_call(world, visit, look):
    api = world.new_key(person=world.approver)
    first = api.call(world.name("write"), {"amount": 180}).json()
    inbox = visit("/inbox/", world.approver)
    expect(inbox.locator(".card .notice")).to_have_count(0)
    second = api.call(world.name("write"), {"amount": 180}).json()
    run = visit(f"/runs/{second['run']}/?step={second['id']}", world.approver)
    run.get_by_label("Note").fill("half a thou")
    also_waiting = "An identical call is also waiting for approval."
    expect(inbox.locator(".card .notice")).to_have_text([also_waiting] * 2)
    expect(run.locator(".card .notice")).to_have_text(also_waiting)
    look(inbox, "inbox-identical")

    inbox.get_by_role("button", name="Allow", exact=True).first.dblclick()
    assert api.ended(first)["status"] == "succeeded"
    for page in (inbox, run):
        expect(page.locator(".card .notice").last).to_contain_text("An identical call ran")
    expect(inbox.locator(".card .notice")).to_have_count(1)
    expect(run.get_by_label("Note")).to_have_value("half a thou")
    look(run, "run-identical")
    assert len(world.server.calls) == 1


def test_a_run_has_its_clients_name_and_says_when_a_session_was_replaced(host, visit, look):
    world = World(browser_on(host), tools=SWITCHES)
    window = Mcp(world.new_key(person=world.approver), modern=False, name="Desktop <i>")
    window.call(world.name("open"), {"page": "a"})
    world.server.forget_sessions()
    window.call(world.name("look"))
    page = visit("/runs/", world.approver)
    page.get_by_role("link", name="Help desk · Desktop <i>").click()
    expect(page.locator("#inspector .notice")).to_contain_text("went to a new session")
    look(page, "run-new-session")


def test_the_keyboard_decides_and_moves_on(world, visit, look):
    calls = [world.waiting_call({"n": n}) for n in range(3)]
    page = visit("/inbox/", world.approver)
    cards = page.locator(".card")
    page.keyboard.press("a")  # Nothing is chosen yet.
    page.keyboard.type("jjk")
    page.keyboard.down("a")
    expect(cards.nth(1)).to_be_focused()
    page.keyboard.down("a")  # Held down.
    page.keyboard.up("a")
    page.keyboard.type("dask again")
    page.keyboard.press("Enter")
    expect(cards.nth(2)).to_be_focused()
    assert world.api.ended(calls[0])["status"] == "succeeded"
    assert world.api.ended(calls[1])["error"]["message"].endswith("Their note: ask again")
    assert len(world.server.calls) == 1
    look(page, "inbox-decided")


def test_live_changes_keep_what_was_typed_and_move_nothing(world, visit):
    first, _ = world.waiting_call(), world.waiting_call()
    page = visit("/inbox/", world.approver)
    note = page.get_by_label("Note").last
    note.fill("half a thou")
    before = note.bounding_box()
    world.api.post(f"calls/{first['id']}/cancel")
    world.waiting_call({"late": True})
    expect(page.get_by_text("The agent withdrew it.")).to_be_visible()
    expect(page.locator(".card")).to_have_count(3)
    typed = page.get_by_label("Note").first
    expect(typed).to_be_focused()
    expect(typed).to_have_value("half a thou")
    assert typed.bounding_box() == pytest.approx(before, abs=2)


def test_long_arguments_must_be_opened_before_they_are_allowed(world, visit, look):
    call = world.waiting_call({"text": "word " * 5000 + "the end"})
    page = visit("/inbox/", world.approver)
    expect(page.get_by_role("button", name="Allow", exact=True)).to_have_count(0)
    page.get_by_role("link", name="Review the arguments").click()
    expect(page.locator(".fields")).to_contain_text("the end")
    page.get_by_role("button", name="Allow", exact=True).click()
    assert world.api.ended(call)["status"] == "succeeded"


def test_an_inbox_whose_session_ended_asks_to_sign_in(world, visit):
    page = visit("/inbox/", world.approver)
    page.context.clear_cookies()
    expect(page).to_have_url("/login/?next=/inbox/")


def test_the_inbox_says_when_an_allowed_call_will_not_or_did_not_run(world, visit):
    call = world.waiting_call()
    page = visit("/inbox/", world.approver)
    world.change(tools={"write": {"enabled": False}})
    eventually(lambda: Approval.objects.get(pk=call["approval"]["id"]).outcome)
    expect(page.get_by_text("This will not run even if you allow it")).to_be_visible()
    world.change(enabled=False)
    expect(page.get_by_text("This connector is switched off")).to_be_visible()
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.locator(".verdict .problem")).to_contain_text("It did not run")


def test_a_very_long_value_is_whole_and_leaves_room_for_the_rest(world, visit, look):
    call = world.call("write", {"text": (long := "QUJD" * 75_000)}).json()
    page = visit(f"/inbox/{call['approval']['id']}/", world.approver)
    expect(page.get_by_text("300,000 characters")).to_be_visible()
    assert page.locator(".long").text_content() == long
    expect(page.get_by_role("button", name="Allow", exact=True)).to_be_in_viewport()
    look(page, "long-value")
