"""What goes wrong, or is taken back, just as a call is decided."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import actions
from approvals.models import Grant
from connectors.lib import loop
from studio.agents import callers
from studio.calls import admission, endings, executor, gate
from studio.calls.messaging import announcements, dispatch
from tests.support.signin import browser_of
from tests.support.world import World


@pytest.fixture
def broken_listener():
    def listen(**_):
        raise RuntimeError("The exporter broke.")

    endings.ended.connect(listen)
    yield
    endings.ended.disconnect(listen)


def test_a_broken_listener_does_not_keep_an_ending_from_its_caller(
    world, broken_listener, monkeypatch
):
    call, announced = world.waiting_call(), []
    monkeypatch.setattr(announcements, "publish", announced.extend)
    path = f"/inbox/{call['approval']['id']}/decide/"
    assert browser_of(world.approver).post(path, {"decision": "deny"}).status_code == 302
    assert announced == [(call["id"].replace("-", ""), {})]


def test_a_broken_listener_does_not_turn_a_refusal_into_an_error(world, broken_listener):
    [call] = admission.admit([gate.judge(callers.identify(world.api.secret), "nothing", {})])
    assert call.error_code == "unknown_tool"


def test_a_queued_call_asks_again_once_its_approver_is_deactivated(world, monkeypatch):
    monkeypatch.setattr(dispatch, "after_commit", lambda ids: None)
    call = world.waiting_call()
    actions.decide(call["approval"]["id"], allow=True, by=world.approver)
    world.approver.is_active = False
    world.approver.save()
    executor.execute([call["id"].replace("-", "")])
    loop.drain()
    status = world.api.get(f"calls/{call['id']}").json()["status"]
    assert (status, world.server.calls) == ("waiting", [])


def test_a_grant_that_missed_the_limit_being_lowered_still_keeps_to_it(studio, server):
    world = World(server, agent={"grant_minutes": 60})
    world.decider.decide(call := world.waiting_call(), "allow", grant=60)
    world.api.ended(call)
    world.deploy(grant_minutes=5)
    # As if it had been committed just after the others were shortened, six minutes ago.
    made = timezone.now() - timedelta(minutes=6)
    Grant.objects.filter(approval=call["approval"]["id"]).update(
        created_at=made, expires_at=made + timedelta(minutes=60)
    )
    assert world.status("write") == "waiting"
