"""What the inbox's pages add, remove and let a browser keep."""

import re
from uuid import uuid4

from approvals import actions
from approvals.models import Approval
from approvals.rules import Verdict
from tests.support.signin import browser_of

HTMX = {"HX-Request": "true"}


def id_of(call):
    return call["approval"]["id"]


def ids_in(page, pattern):
    return set(re.findall(pattern.replace("ID", "([0-9a-f-]{36})"), page.text))


def test_the_pages_are_never_stored_and_take_no_post(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    for page in ("", "changes/", "history/", "grants/", f"{id_of(call)}/"):
        assert "no-store" in browser.get(f"/inbox/{page}")["Cache-Control"], page
        assert browser.post(f"/inbox/{page}").status_code == 405, page


def test_only_cards_that_are_gone_are_removed_and_only_ended_ones_lose_warnings(world):
    waiting, warned, denied = (id_of(world.waiting_call({"n": n})) for n in range(3))
    world.decider.post(f"approvals/{denied}/deny", {})
    gone = str(uuid4())
    asked = {"shown": [waiting, warned, denied, gone], "warned": [f"{warned}:1", f"{denied}:1"]}
    page = browser_of(world.approver).get("/inbox/changes/", asked)
    assert ids_in(page, 'id="approval-ID" hx-swap-oob="delete"') == {gone}
    emptied = re.findall(r'id="warnings-(\S+)" hx-swap-oob="innerHTML">\s*</div>', page.text)
    assert emptied == [warned, denied]  # The first one's warning no longer holds.


def test_an_open_inbox_is_filled_up_to_thirty_cards_that_wait(world):
    blank = {"requester": world.agent, "can_change_data": True, "arguments_json": "{}"}
    made = Approval.objects.bulk_create(actions.ask(Verdict(), **blank) for _ in range(35))
    ids, browser = [str(approval.pk) for approval in made], browser_of(world.approver)

    def arriving(shown):
        page = browser.get("/inbox/changes/", {"shown": shown})
        return len(ids_in(page, 'class="card" id="approval-ID"'))

    try:
        Approval.objects.filter(pk=ids[0]).update(status="cancelled")
        assert [arriving(ids[:count]) for count in (4, 31, 33)] == [27, 0, 0]
    finally:
        Approval.objects.filter(pk__in=ids).delete()


def test_a_hundred_can_be_chosen_and_a_decision_in_time_is_not_called_late(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    typed = {"decision": "deny", "chosen": [id_of(call), *(f"{n:032}" for n in range(99))]}
    page = browser.post("/inbox/decide/", typed, headers=HTMX)
    assert (page.status_code, "too late" in page.text) == (200, False)
    assert world.api.ended(call)["status"] == "denied"


def test_an_objection_is_shown_once_and_where_the_decision_was_made(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    path, typed = f"/inbox/{id_of(call)}/decide/", {"decision": "allow", "grant": "5"}
    browser.post(path, typed, headers=HTMX)
    assert "not permitted grants" not in browser.get("/inbox/").text
    assert "not permitted grants" in browser.post(path, typed, follow=True).text


def test_arguments_of_over_twenty_thousand_characters_are_left_to_their_own_page(world):
    for letter, length in (("a", 20_000), ("b", 20_001)):
        world.waiting_call({"t": letter * (length - len('{"t":""}'))})
    page = browser_of(world.approver).get("/inbox/").text
    assert ("a" * 100 in page, "b" * 100 in page) == (True, False)
