"""Whose approvals the inbox's pages show and decide, without a browser."""

import re

import pytest
from django.contrib.auth.models import Group

from studio.calls import tasks
from tests.support.signin import browser_of
from tests.support.world import World, new_person

HTMX = {"HX-Request": "true"}


@pytest.fixture
def other(studio, host):
    return World(host.add())


def id_of(call):
    return call["approval"]["id"]


def shown(page, *calls):
    assert page.status_code == 200
    return [id_of(call) in page.text for call in calls]


def statuses(world, *calls):
    return [world.api.get(f"calls/{call['id']}").json()["status"] for call in calls]


def test_the_inbox_and_the_history_show_only_ones_own(world, other):
    calls = [it.waiting_call({"n": n}) for it in (world, other) for n in range(2)]
    world.decider.decide(calls[1], "deny")
    other.decider.decide(calls[3], "deny")
    browser = browser_of(world.approver)
    for query in ("", "?everyone"):
        for path in ("/inbox/", "/inbox/changes/"):
            assert shown(browser.get(path + query), *calls) == [True, False, False, False]
        assert shown(browser.get(f"/inbox/history/{query}"), *calls) == [False, True, False, False]


def test_someone_who_decides_for_others_sees_theirs_only_on_asking(world):
    (boss := new_person()).groups.add(Group.objects.get(name="Approvers"))
    browser, call = browser_of(boss), world.waiting_call()
    assert shown(browser.get("/inbox/"), call) == [False]
    browser.post(f"/inbox/{id_of(call)}/decide/", {"decision": "deny"})
    world.decider.decide(theirs := world.waiting_call(), "deny")
    assert shown(browser.get("/inbox/history/"), call, theirs) == [True, False]
    assert shown(browser.get("/inbox/history/?everyone"), call, theirs) == [True, True]


def test_an_open_inbox_learns_nothing_of_other_peoples_approvals(world, other):
    mine, theirs, unshown = world.waiting_call(), other.waiting_call(), world.waiting_call()
    world.decider.decide(mine, "deny", note="My note")
    world.decider.decide(unshown, "deny", note="An old note")
    other.decider.decide(theirs, "deny", note="Their note")
    page = browser_of(world.approver).get(
        "/inbox/changes/", {"shown": [id_of(mine), id_of(theirs)]}
    )
    notes = [note in page.text for note in ("My note", "An old note", "Their note")]
    assert notes == [True, False, False]
    assert f'id="approval-{id_of(theirs)}" hx-swap-oob="delete"' in page.text


def test_an_open_inbox_gets_each_new_card_once(world):
    old, new, browser = world.waiting_call(), world.waiting_call(), browser_of(world.approver)
    asked = {"shown": id_of(old)}
    page = browser.get("/inbox/changes/", asked).text
    assert [f'id="foot-{id_of(call)}"' in page for call in (old, new)] == [False, True]
    assert shown(browser.get("/inbox/changes/", asked | {"only_shown": ""}), new) == [False]


def test_an_approvals_page_shows_that_approval(world):
    calls, browser = [world.waiting_call() for _ in range(2)], browser_of(world.approver)
    assert shown(browser.get(calls[1]["approval"]["url"]), *calls) == [False, True]


def test_deciding_several_decides_only_ones_own(world, other):
    mine, unchosen, theirs = world.waiting_call(), world.waiting_call(), other.waiting_call()
    typed = {"decision": "deny", "chosen": [id_of(mine), id_of(theirs)]}
    browser = browser_of(world.approver)
    assert browser.post("/inbox/decide/", typed).url == "/inbox/"
    assert statuses(world, mine, unchosen) + statuses(other, theirs) == ["denied"] + ["waiting"] * 2
    again = browser.post("/inbox/decide/", typed, headers=HTMX)
    assert (shown(again, mine, theirs), "came too late" in again.text) == ([True, False], True)


def test_a_form_that_makes_no_sense_decides_nothing(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    typed = {"decision": "deny", "chosen": [id_of(call)]}
    too_many = typed | {"chosen": [id_of(call), *(f"{n:032}" for n in range(100))]}
    for path, form in [
        (f"/inbox/{id_of(call)}/decide/", {"decision": "maybe"}),
        ("/inbox/decide/", typed | {"decision": "maybe"}),
        ("/inbox/decide/", typed | {"chosen": "not an id"}),
        ("/inbox/decide/", too_many),
    ]:
        assert browser.post(path, form).status_code == 400
    assert browser.get("/inbox/decide/", typed).status_code == 405
    assert statuses(world, call) == ["waiting"]


def test_the_page_says_why_a_call_could_not_be_allowed(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    path, typed = f"/inbox/{id_of(call)}/decide/", {"decision": "allow", "grant": "5"}
    assert "not permitted grants" in browser.post(path, typed, headers=HTMX).text
    page = browser.post(path, typed, follow=True)
    assert page.redirect_chain == [(f"/inbox/{id_of(call)}/", 302)]
    assert page.text.count("not permitted grants") == 1
    assert statuses(world, call) == ["waiting"]


def test_an_open_inbox_gets_a_warning_once(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    world.change(enabled=False)
    tasks.sweep()
    page = browser.get("/inbox/changes/", {"shown": id_of(call)}).text
    assert "This will not run" in page
    [warned] = re.findall(r'name="warned" value="(.*?)"', page)
    page = browser.get("/inbox/changes/", {"shown": id_of(call), "warned": warned}).text
    assert "This will not run" not in page
