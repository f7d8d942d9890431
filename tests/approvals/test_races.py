"""Someone else gets to an approval or a call between its being read and its being changed."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
import time_machine
from django.db.models.signals import post_init
from django.utils import timezone

from approvals import actions
from approvals.models import Approval
from connectors.lib import loop
from connectors.lib.database import write_transaction
from studio.agents import callers
from studio.calls import admission, executor, gate, transitions
from studio.calls.messaging import dispatch
from studio.calls.models import Call
from tests.support.signin import browser_of
from tests.support.world import World


@contextmanager
def just_after_reading(model, happen):
    """`happen` runs once, when this process has first loaded one of the model's rows."""

    def interrupt(**_):
        post_init.disconnect(interrupt, model)
        happen()

    post_init.connect(interrupt, model)
    try:
        yield
    finally:
        assert not post_init.disconnect(interrupt, model), "No row was read."


@pytest.fixture
def dispatched(monkeypatch):
    """The calls that this process would have told the workers about."""
    ids = []
    monkeypatch.setattr(dispatch, "after_commit", ids.extend)
    monkeypatch.setattr(dispatch, "RESEND_AFTER", timedelta(hours=1))
    return ids


def queued(world, name):
    [call] = admission.admit([gate.judge(callers.identify(world.api.secret), name, {"query": "a"})])
    assert call.status == "queued"
    return Call.objects.get(pk=call.pk)


def send(world, call):
    executor.execute([call.pk.hex])
    loop.drain()
    return world.api.get(f"calls/{call.pk}").json()


def test_a_decision_that_is_overtaken_is_shown_the_one_that_won(world):
    call, browser = world.waiting_call(), browser_of(world.approver)
    path = f"/inbox/{call['approval']['id']}/decide/"
    with just_after_reading(Approval, lambda: world.decider.decide(call, "deny", note="Not now")):
        page = browser.post(path, {"decision": "allow"}, headers={"HX-Request": "true"}).text
    assert "came too late" in page and "Not now" in page
    assert (world.api.ended(call)["status"], world.server.calls) == ("denied", [])


def test_a_late_warning_does_not_replace_what_came_of_a_call(world):
    world.allow(call := world.waiting_call())
    actions.report_obstacle(call["approval"]["id"], "This will not run even if you allow it.")
    page = browser_of(world.approver).get(call["approval"]["url"]).text
    assert "It ran." in page and "will not run" not in page


def test_a_write_that_was_sent_meanwhile_is_not_queued_again(studio, server, dispatched):
    world = World(server, tools={"write": {"ask": False}})
    overtaken, lost = (queued(world, world.name("write")) for _ in range(2))
    send(world, overtaken)
    dispatched.clear()
    with write_transaction():
        transitions.queue([overtaken, lost])
    assert dispatched == [lost.pk]
    assert [send(world, call)["status"] for call in (overtaken, lost)] == ["succeeded"] * 2
    assert len(server.calls) == 2


def test_of_two_endings_in_the_same_instant_only_the_first_is_reported(world, dispatched):
    approval = Approval.objects.get(pk=world.waiting_call()["approval"]["id"])
    actions.decide(approval.pk, allow=True, by=world.approver)
    first, second = (Call.objects.get(approval=approval) for _ in range(2))
    with time_machine.travel(timezone.now(), tick=False):
        won = first.ending("cancelled", "cancelled", "It was withdrawn.")
        lost = second.ending("refused", "tool_disabled", "It was switched off.")
    for ending in ((first, won), (second, lost)):
        with write_transaction():
            transitions.end([ending])
    approval.refresh_from_db()
    assert approval.outcome.endswith("It was withdrawn.")


def test_a_built_in_tool_whose_worker_died_is_tried_once_more(studio, server, dispatched):
    world = World(server)
    call = queued(world, "studio__search_tools")
    Call.objects.filter(pk=call.pk).update(status="running", attempts=1, overdue_at=timezone.now())
    assert world.api.ended({"id": call.pk})["status"] == "succeeded"


def test_a_write_counts_as_one_before_any_worker_has_it(studio, server, dispatched):
    world = World(server, tools={"write": {"ask": False}})
    call = queued(world, world.name("write"))
    world.rules({"then": "ask"})
    world.waiting_call({"query": "a"})
    [approval] = world.decider.get("approvals").json()["results"]
    world.api.post(f"calls/{call.pk}/cancel")
    assert approval["caution"] == "An identical call is under way."
