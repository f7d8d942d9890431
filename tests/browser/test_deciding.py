"""The bar for several calls, two people's Allows, and a decision that does not get through."""

import pytest
from playwright.sync_api import expect

from approvals.models import Approval, Grant
from tests.support.inbox import id_of
from tests.support.world import as_person, new_group, new_person

pytestmark = pytest.mark.once
SHARED_NOTE = "Why you deny the chosen calls"


def decided(calls):
    found = [Approval.objects.get(pk=id_of(call)) for call in calls]
    return [(each.status, each.note) for each in found]


def test_the_bar_keeps_each_cards_note_and_grant_and_forgets_its_own_note(world, visit, look):
    world.deploy(grant_minutes=60)
    calls = [world.waiting_call({"n": n}) for n in range(5)]
    page = visit("/inbox/", world.approver)
    cards, shared = page.locator(".card"), page.get_by_label(SHARED_NOTE)

    def tick(n):
        cards.nth(n).get_by_role("checkbox").click()

    cards.nth(0).get_by_label("Note").fill("Its own")
    tick(0), tick(1)
    shared.fill("For the rest")
    expect(page.locator("#several")).to_contain_text("2 chosen")
    page.get_by_role("button", name="Deny chosen").click()
    expect(page.locator(".verdict")).to_have_count(2)
    tick(2)
    expect(shared).to_have_value("")
    shared.fill("Second thoughts")
    tick(2), tick(2), tick(3)
    expect(shared).to_have_value("")

    shared.fill("Only if I deny")
    cards.nth(3).get_by_label("Allow covers").select_option("10")
    look(page, "inbox-bar")
    page.get_by_role("button", name="Allow chosen").click()
    expect(page.get_by_text("It ran.")).to_have_count(2)
    assert decided(calls) == [
        ("denied", "Its own"),
        ("denied", "For the rest"),
        *[("allowed", "")] * 2,
        ("waiting", ""),
    ]
    made = Grant.objects.get(approval__requester=world.agent)
    assert str(made.approval_id) == id_of(calls[3])
    expect(cards.nth(3)).to_contain_text("It also made a grant")
    expect(page.get_by_role("link", name="Grants (1)")).to_be_visible()
    look(page, "inbox-granted")
    page.get_by_role("link", name="History").click()
    look(page, "history")
    page.get_by_label("Search History").fill("own")
    page.keyboard.press("Enter")
    expect(page.locator(".history li")).to_have_count(1)


def test_enter_outside_a_note_decides_nothing_and_the_bar_is_two_keys_away(world, visit):
    world.deploy(grant_minutes=60)
    calls = [world.waiting_call({"n": n}) for n in range(3)]
    page = visit("/inbox/", world.approver)
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    ticks, bar = page.get_by_role("checkbox"), page.locator("#several")
    page.get_by_label("Allow covers").first.press("Enter")
    page.keyboard.press("Escape")
    ticks.nth(0).press("Space")
    ticks.nth(1).press("Enter")
    expect(ticks.nth(1)).to_be_checked()
    page.keyboard.press("b")
    expect(bar).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".card").nth(1)).to_be_focused()

    ticks.nth(0).press("Tab")
    page.keyboard.press("Enter")
    expect(bar).to_be_focused()
    for key in ("Enter", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("It ran.")).to_have_count(2)
    expect(page.locator(".card").nth(2)).to_be_focused()
    assert [status for status, _ in decided(calls)] == ["allowed", "allowed", "waiting"]
    assert len(sent) == 1


@pytest.mark.parametrize("from_the_bar", [False, True])
def test_a_deny_that_is_sent_offline_can_be_sent_again(world, visit, from_the_bar):
    call = world.waiting_call()
    page = visit("/inbox/", world.approver)
    note = page.get_by_label(SHARED_NOTE if from_the_bar else "Note", exact=True)
    if from_the_bar:
        page.get_by_role("checkbox").check()
    page.context.set_offline(True)
    note.fill("Not today")
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        note.press("Enter")
    expect(note).to_be_focused()
    page.context.set_offline(False)
    world.waiting_call({"later": True})
    expect(page.locator(".card")).to_have_count(2)  # So the page is being answered again.
    expect(page.get_by_role("alert")).to_contain_text("may not have reached Studio")
    assert decided([call]) == [("waiting", "")]

    page.keyboard.press("End")
    page.keyboard.type(", Ana")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Denied")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert decided([call]) == [("denied", "Not today, Ana")]


def test_two_open_inboxes_and_the_askers_page_follow_an_allow(world, visit, look):
    ana, ben, asker = new_person(), new_person(), new_person()
    rule = {"then": "ask", "group": new_group(ana, ben).name, "approvers": 2}
    world.rules(rule | {"exclude_person": True})
    world.api = world.new_key(person=asker)
    call = world.waiting_call({"amount": 900})
    first, second = visit("/inbox/", ana), visit("/inbox/", ben)
    second.get_by_label("Note").fill("half a thou")
    first.get_by_role("button", name="Allow", exact=True).dblclick()
    expect(second.locator(".why")).to_contain_text(f"Allowed by {ana}")
    first.reload()
    look(first, "inbox-half-allowed")
    first.get_by_role("button", name="Take back").dblclick()
    expect(second.locator(".why")).to_contain_text("Nobody has allowed it yet")
    expect(second.get_by_label("Note")).to_have_value("half a thou")
    first.get_by_role("button", name="Allow", exact=True).click()

    theirs = visit(call["approval"]["url"], asker)
    expect(theirs.locator(".why")).to_contain_text(f"Allowed by {ana}")
    look(theirs, "request-read-only")
    second.get_by_role("button", name="Allow", exact=True).click()
    for page in (first, second, theirs):
        for name in (ana.username, ben.username, "It ran."):
            expect(page.locator(".verdict")).to_contain_text(name)
    assert len(world.server.calls) == 1


def test_a_call_that_still_waits_stays_readable_and_does_not_fold_by_itself(world, visit):
    ana, ben = new_person(), new_person()
    world.rules({"then": "ask", "group": new_group(ana, ben).name, "approvers": 2})
    call = world.waiting_call({"amount": 900})
    page = visit("/inbox/", ana)
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.get_by_role("button", name="Take back")).to_be_visible()
    expect(page.locator(".fields")).to_be_visible()

    # Folding now would move the next card's buttons under the pointer.
    as_person(ben).decide(call, "deny")
    expect(page.locator(".verdict")).to_contain_text("Denied")
    expect(page.locator(".fields")).to_be_visible()


def test_allow_covers_stays_inside_its_card_on_a_phone(world, visit):
    world.deploy(grant_minutes=10_079)
    world.waiting_call()
    page = visit("/inbox/", world.approver)
    page.set_viewport_size({"width": 320, "height": 640})
    card, choice = (page.locator(part).bounding_box() for part in (".card", "[name=grant]"))
    assert card["x"] < choice["x"] < choice["x"] + choice["width"] < card["x"] + card["width"] < 320
