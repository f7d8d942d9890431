"""Who hears of a call once it has been decided."""

import logging

import pytest

from approvals.models import Approval
from studio.calls.messaging import announcements, dispatch
from studio.calls.models import Callback
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.signin import browser_of


@pytest.fixture
def announced(monkeypatch):
    """The ids of the calls whose waiting callers this process would have woken."""
    ids = []
    monkeypatch.setattr(announcements, "publish", lambda hints: ids.extend(pk for pk, _ in hints))
    return ids


def decide_on_the_page(world, call, decision):
    path = f"/inbox/{call['approval']['id']}/decide/"
    assert browser_of(world.approver).post(path, {"decision": decision}).status_code == 302


def hex_of(call):
    return call["id"].replace("-", "")


def test_an_allow_wakes_the_caller_only_of_a_webhook_that_is_not_waited_for(
    world, host, announced, monkeypatch
):
    monkeypatch.setattr(dispatch, "after_commit", lambda ids: None)
    hook = WebhookWorld(host.add(Receiver), ask=True, wait=False)
    calls = {world: world.waiting_call(), hook: hook.send().json()}
    for it, call in calls.items():
        decide_on_the_page(it, call, "allow")
        it.api.post(f"calls/{call['id']}/cancel")
    assert announced == [hex_of(calls[hook])]


def test_an_ending_is_logged_and_with_no_address_nobody_is_called_back(world, caplog):
    call, planned = world.waiting_call(), Callback.objects.filter(call__agent=world.agent)
    with caplog.at_level(logging.INFO, "studio.calls"):
        decide_on_the_page(world, call, "deny")
    assert f"Call {call['id']} ended as denied" in caplog.messages
    assert not planned.exists()


def test_an_allowed_call_that_got_no_answer_is_marked_as_gone_wrong(world):
    world.server.on["tools/call"] = lambda request, _: request.transport.abort()
    world.allow(call := world.waiting_call())
    approval = Approval.objects.get(pk=call["approval"]["id"])
    assert (approval.went_wrong, "no answer came" in approval.outcome) == (True, True)
