"""A change to an approval or a grant is kept only together with what must go with it."""

from contextlib import contextmanager

import pytest
from django.db import OperationalError
from django.db.models.signals import pre_save

from approvals import actions
from approvals.models import Approval, Grant
from approvals.rules import grants
from connectors.audit.models import Entry
from tests.support.world import World


@contextmanager
def failing_at(signal, sender):
    def fail(**_):
        raise OperationalError("The disk is full.")

    signal.connect(fail, sender)
    try:
        with pytest.raises(OperationalError, match="disk is full"):
            yield
    finally:
        signal.disconnect(fail, sender)


def test_an_approval_goes_on_waiting_if_its_ending_could_not_be_followed(world):
    call = world.waiting_call()
    with failing_at(actions.decided, Approval):
        actions.withdraw(Approval.objects.get(pk=call["approval"]["id"]))
    assert world.allow(call)["status"] == "succeeded"


@pytest.mark.parametrize("change", [grants.revoke, grants.confirm])
def test_a_grant_does_not_change_without_an_entry_in_the_audit_log(studio, server, change):
    world = World(server, agent={"grant_minutes": 60})
    world.decider.decide(call := world.waiting_call(), "allow", grant=15)
    world.api.ended(call)
    (made := Grant.objects.filter(approval=call["approval"]["id"])).update(suspended=True)
    with failing_at(pre_save, Entry):
        change(made.get(), by=world.approver)
    assert made.values_list("suspended", "revoked_at").get() == (True, None)
