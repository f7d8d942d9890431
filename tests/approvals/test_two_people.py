"""A call that two people must allow, between the first Allow and its end."""

import pytest
from django.db import transaction
from django.utils import timezone

from approvals import actions
from approvals.models import Approval, Need
from connectors.audit.models import Entry
from studio.calls import tasks
from tests.approvals.test_races import just_after_reading
from tests.support.inbox import HTMX, id_of, poll, words
from tests.support.signin import browser_of
from tests.support.world import as_person, error_of, new_group, new_person


class Case:
    def __init__(self, world):
        self.ana, self.ben, self.asker = new_person(), new_person(), new_person()
        self.group = new_group(self.ana, self.ben)
        rule = {"then": "ask", "group": self.group.name, "approvers": 2, "exclude_person": True}
        world.rules(rule)
        world.api = world.new_key(person=self.asker)
        self.call = world.waiting_call()
        self.id, self.page = id_of(self.call), f"/inbox/{id_of(self.call)}/"
        self.run_page = f"/runs/{self.call['run']}/?step={self.call['id']}"

    def do(self, person, action):
        return as_person(person).decide(self.call, action)


@pytest.fixture
def case(world):
    return Case(world)


def set_active(person, is_active):
    person.is_active = is_active
    person.save()


def test_the_first_keeps_the_call_in_sight_and_can_take_the_allow_back(world, case):
    browser = browser_of(case.ana)
    browser.post(f"{case.page}decide/", {"decision": "allow"})
    inbox = words(browser.get("/inbox/"))
    assert ("0 waiting" in inbox, "You allowed it." in inbox, "Take back" in inbox) == (True,) * 3
    assert f"Allowed by {case.ana} so far" in words(browser.get("/inbox/history/"))

    for _ in range(2):  # The second is from another tab.
        assert "Deny Allow" in words(browser.post(f"{case.page}take-back/", headers=HTMX))
    assert Entry.objects.filter(subject_id=case.id, action="took back").count() == 1
    assert "No decisions yet" in words(browser.get("/inbox/history/"))
    assert case.do(case.ben, "allow").json()["status"] == "waiting"
    assert case.do(case.ana, "allow").json()["status"] == "allowed"
    assert "too late" in words(browser.post(f"{case.page}take-back/", follow=True))
    assert (world.api.ended(case.call)["status"], len(world.server.calls)) == ("succeeded", 1)


def test_the_audit_log_says_that_an_allow_was_taken_back(case):
    case.do(case.ana, "allow"), case.do(case.ana, "take-back")
    admin = browser_of(new_person(is_staff=True, is_superuser=True))
    listed = words(admin.get(f"/admin/audit/entry/?who={case.ana.username}"))
    assert "Took back approval CRM · write" in listed


def test_the_api_lists_and_takes_back_an_allow(case):
    api = as_person(case.ana)

    def listed():
        lists = ("approvals", "approvals/allowed")
        return [[each["id"] for each in api.get(path).json()["results"]] for path in lists]

    case.do(case.ana, "allow")
    assert listed() == [[], [case.id]]
    assert case.do(case.ben, "take-back").json()["allowed_by"] == [case.ana.username]
    assert error_of(case.do(new_person(), "take-back")) == (404, "not_found")
    assert case.do(case.ana, "take-back").json()["allowed_by"] == []
    assert listed() == [[case.id], []]
    case.do(case.ben, "deny")
    assert error_of(case.do(case.ana, "take-back")) == (409, "already_decided")


def test_open_pages_follow_an_allow_and_its_taking_back(case):
    first, second = browser_of(case.ana), browser_of(case.ben)
    before = [first.get("/inbox/"), second.get("/inbox/")]
    assert "Nobody has allowed it yet" in words(before[1])
    assert words(poll(second, before[1])) == ""
    case.do(case.ana, "allow")
    assert "Take back" in words(poll(first, before[0]))
    news = poll(second, before[1])
    assert f"Allowed by {case.ana} so far" in words(news)
    assert 'name="note"' not in news.text  # What the second has typed is left alone.

    after = [first.get("/inbox/"), second.get("/inbox/")]
    assert words(poll(first, after[0])) == ""
    case.do(case.ana, "take-back")
    assert "Deny Allow" in words(poll(first, after[0]))
    assert "Nobody has allowed it yet" in words(poll(second, after[1]))


def test_everyone_who_allowed_is_named(world, case):
    for person in (case.ana, case.ben):
        case.do(person, "allow")
    world.api.ended(case.call)
    names = sorted([case.ana.username, case.ben.username])
    case.group.user_set.remove(case.ana)  # It stays in her History all the same.
    told = as_person(case.ana).get(f"approvals/{case.id}").json()
    assert (told["status"], sorted(told["allowed_by"])) == ("allowed", names)
    for person, path in [
        (case.ana, "/inbox/history/"),
        (case.ben, case.page),
        (case.asker, case.run_page),
    ]:
        assert f"By {names[0]} and {names[1]}," in words(browser_of(person).get(path)), path


@pytest.mark.parametrize("how", ["deactivated", "not a member"])
def test_an_allow_that_counts_again_releases_the_call(world, case, how):
    def count(counts):
        if how == "deactivated":
            set_active(case.ana, counts)
        else:
            case.ana.groups.set([case.group] if counts else [])

    case.do(case.ana, "allow")
    count(False)
    assert case.do(case.ben, "allow").json()["status"] == "waiting"
    tasks.sweep()
    said = words(browser_of(case.ben).get("/inbox/"))
    assert f"The Allow of {case.ana} does not count, because they are {how}." in said
    assert world.server.calls == []
    count(True)
    tasks.sweep()
    assert world.api.get(f"calls/{case.call['id']}").json()["status"] != "waiting"
    assert (world.api.ended(case.call)["status"], len(world.server.calls)) == ("succeeded", 1)
    assert Approval.objects.get(pk=case.id).decided_by == case.ben


def test_an_allow_that_is_taken_back_during_the_sweep_releases_nothing(case):
    case.do(case.ana, "allow")
    set_active(case.ana, False)
    case.do(case.ben, "allow")
    with transaction.atomic():  # Hidden from the running Studio's own sweep.
        set_active(case.ana, True)
        with just_after_reading(Need, lambda: actions.take_back(case.id, by=case.ben)):
            actions.release_satisfied()
    assert Approval.objects.get(pk=case.id).status == "waiting"


def test_a_half_allowed_call_that_expires_says_so(world, case):
    case.do(case.ana, "allow")
    Approval.objects.filter(pk=case.id).update(expires_at=timezone.now())
    tasks.sweep()
    assert "Too few people allowed it in time" in world.api.ended(case.call)["error"]["message"]
    for person, path in [(case.ana, "/inbox/history/"), (case.asker, case.run_page)]:
        said = words(browser_of(person).get(path))
        assert f"It had been allowed by {case.ana}, and needed 2 people" in said
        assert "Nobody decided" not in said


def test_the_person_that_it_is_for_can_follow_it_but_not_decide(world, case):
    browser = browser_of(case.asker)
    page = browser.get(case.call["approval"]["url"])
    assert "This call is for you, but a rule has it wait for other people." in words(page)
    assert 'name="decision"' not in page.text
    for decision in ("allow", "deny"):
        assert browser.post(f"{case.page}decide/", {"decision": decision}).status_code == 404
    assert browser_of(new_person()).get(case.page).status_code == 404
    assert as_person(new_person()).get(f"approvals/{case.id}").status_code == 404

    case.do(case.ana, "allow")
    assert f"Allowed by {case.ana} so far" in words(poll(browser, page, "only_shown"))
    case.do(case.ben, "deny")
    assert f"Denied By {case.ben}" in words(poll(browser, page, "only_shown"))
    assert as_person(case.asker).get(f"approvals/{case.id}").json()["status"] == "denied"
