"""Finding past requests, and those that wait for other people."""

import pytest
from django.contrib.auth.models import Group

from approvals.models import Approval
from tests.support.inbox import id_of, poll, words
from tests.support.signin import browser_of
from tests.support.world import new_person


def test_history_shows_arguments_and_times(world):
    short = world.waiting_call({"city": "Zürich", "html": "<b>\u202e\ud800"})
    long = world.waiting_call({"text": "word " * 1000 + "the end"})
    world.decider.decide(long, "deny")
    world.api.post(f"calls/{short['id']}/cancel")
    page = browser_of(world.approver).get("/inbox/history/")
    assert '{"city":"Zürich","html":"<b>U+202E' in words(page)
    assert ("<b>" in page.text, "word word" in page.text) == (False, True)
    assert "the end" not in page.text
    assert page.text.count("<time ") == 4  # When each was asked, and when it ended.


def test_history_is_searched_by_every_word(world):
    ana = new_person(first_name="Anastasia")
    first = world.waiting_call({"city": "Zürich", "rate": "5%"})
    world.api = world.new_key(person=ana)
    second = world.waiting_call({"city": "Oslo"})
    world.decider.decide(first, "deny", note="Wrong customer")
    world.allow(second)
    browser = browser_of(world.approver)
    for query, expected in {
        "zürich": [first],
        "%": [first],
        "CRM write": [first, second],
        "desk oslo": [second],
        "anastasia": [second],
        f"{world.approver} denied": [first],
        "wrong": [first],
        id_of(second): [second],
        first["run"]: [first],
        "oslo zürich": [],
        "\0oslo": [second],
    }.items():
        page = browser.get("/inbox/history/", {"q": query})
        found = [call for call in (first, second) if f"/inbox/{id_of(call)}/" in page.text]
        assert found == expected, query
        assert ("Nothing matches" in page.text) == (not expected)
    stranger = browser_of(new_person()).get("/inbox/history/", {"q": "oslo", "everyone": ""})
    assert "Nothing matches" in words(stranger)


@pytest.mark.parametrize("may_decide_for_others", [True, False])
def test_an_empty_inbox_points_to_what_waits_for_others(world, may_decide_for_others):
    person = new_person()
    if may_decide_for_others:
        person.groups.add(Group.objects.get(name="Approvers"))
    browser = browser_of(person)
    before = browser.get("/inbox/")
    for n in range(2):
        world.waiting_call({"n": n})
    count, said = Approval.objects.waiting().count(), words(browser.get("/inbox/"))
    pointer = f"{count} requests are waiting for other people"
    assert (pointer in said) == (f"Everyone\u2019s ({count})" in said) == may_decide_for_others
    assert ("Nothing is waiting" in said) != may_decide_for_others
    assert (pointer in words(poll(browser, before))) == may_decide_for_others
