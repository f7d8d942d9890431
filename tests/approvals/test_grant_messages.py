"""What the pages say when a grant is made or revoked, held against what the next call does."""

import re

import pytest

from approvals.models import Grant
from tests.support.grants import grant
from tests.support.inbox import HTMX, id_of, poll, words
from tests.support.signin import browser_of
from tests.support.world import World


@pytest.fixture
def world(studio, server):
    return World(server, agent={"grant_minutes": 60})


def two_grants(world):
    calls = [world.waiting_call({"n": n}) for n in range(2)]
    for call in calls:
        world.decider.decide(call, "allow", grant=15)
        world.api.ended(call)
    return list(Grant.objects.filter(approval__in=map(id_of, calls)))


def revoke(world, made):
    return words(browser_of(world.approver).post(f"/inbox/grants/{made.pk}/revoke/", follow=True))


def test_revoking_one_of_two_grants_says_that_the_other_still_holds(world):
    first, second = two_grants(world)
    said = revoke(world, first)
    assert f"another grant by {world.approver} covers them" in said
    assert ("asks again" in said, world.status("write")) == (False, "succeeded")
    assert "Revoked. The next call asks again." in revoke(world, second)
    assert "That grant had already ended. The next call asks again." in revoke(world, first)
    assert world.status("write") == "waiting"


def stop_asking(world):
    world.change(tools={"write": {"ask": False}})
    world.deploy()


@pytest.mark.parametrize(
    ("change", "said", "status"),
    [
        (lambda world: world.rules({"then": "allow"}), r"Rule \d+ allows them", "succeeded"),
        (lambda world: world.rules({"then": "allow", "when": "true"}), "allows some", "succeeded"),
        (lambda world: world.rules({"then": "allow"}, {"then": "ask"}), "asks again", "waiting"),
        (lambda world: world.rules({"then": "deny"}), "denies every call", "refused"),
        (lambda world: world.change(enabled=False), "cannot use this tool", "refused"),
        (stop_asking, "the tool is not set to ask", "succeeded"),
    ],
)
def test_revoking_says_what_else_decides_the_next_call(world, change, said, status):
    made = grant(world, 15)
    change(world)
    assert re.search(said, revoke(world, made))
    assert world.status("write") == status


def test_the_admin_says_what_revoking_several_leaves(world, staff):
    typed = {"action": "revoke", "_selected_action": [each.pk for each in two_grants(world)]}
    browser = browser_of(staff)
    said = words(browser.post("/admin/approvals/grant/", typed, follow=True))
    assert (said.count("The next call asks again."), "another grant" in said) == (1, False)
    assert "already ended" in words(browser.post("/admin/approvals/grant/", typed, follow=True))


def test_an_allow_shows_the_grant_that_it_made(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    inbox = browser.get("/inbox/")
    assert re.findall(r'<option value="(\d+)"', inbox.text) == ["5", "10", "15", "60"]
    typed = {"decision": "allow", "grant": "5"}
    answer = browser.post(f"/inbox/{id_of(call)}/decide/", typed, headers=HTMX)
    for page in (answer, browser.get("/inbox/history/")):
        assert "It also made a grant for any call to this tool until" in words(page)
    assert "(1)" in words(poll(browser, inbox))
    made = world.decider.get(f"approvals/{id_of(call)}").json()["grant"]
    world.decider.post(f"grants/{made['id']}/revoke")
    assert "a grant, which was revoked" in words(browser.get("/inbox/history/"))

    plain = world.waiting_call()
    assert world.decider.decide(plain, "allow").json()["grant"] is None
    assert "made a grant" not in words(browser.get(f"/inbox/{id_of(plain)}/"))
