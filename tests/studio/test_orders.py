"""Decisions, cancelling, expiry, switching off and redelivery, in any order."""

from datetime import timedelta

from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import actions as approvals
from approvals.models import Approval
from connectors.lib import loop
from studio.calls import executor

STEPS = ["allow", "deny", "cancel", "expire", "switch off", "switch on", "redeliver"]
ENDS_AS = {"deny": "denied", "cancel": "cancelled", "expire": "expired"}


def test_the_first_decision_holds_and_nothing_is_sent_twice(world):
    def switch(on):
        connector = world.connector
        connector.enabled = on
        connector.save(update_fields=["enabled"])

    @settings(max_examples=60)
    @given(st.lists(st.sampled_from(STEPS), max_size=7))
    def check(steps):
        switch(is_on := True)
        world.server.requests.clear()
        call, expected = world.waiting_call(), "waiting"
        for step in steps:
            if step in ("allow", "deny"):
                answer = world.decider.decide(call, step)
                assert answer.status_code == (200 if expected == "waiting" else 409)
            elif step == "cancel":
                world.api.post(f"calls/{call['id']}/cancel")
            elif step == "expire":
                overdue = timezone.now() - timedelta(seconds=1)
                Approval.objects.filter(pk=call["approval"]["id"]).update(expires_at=overdue)
                approvals.expire_overdue()
            elif step == "redeliver":
                executor.execute([call["id"]])
                loop.drain()
            else:
                switch(is_on := step == "switch on")
            if expected == "waiting":
                expected = (ENDS_AS | {"allow": "succeeded" if is_on else "refused"}).get(
                    step, expected
                )
            now = world.api.get(
                f"calls/{call['id']}", params={"wait": 0 if expected == "waiting" else 60}
            )
            assert now.json()["status"] == expected
            assert len(world.server.calls) == (expected == "succeeded")

    check()
