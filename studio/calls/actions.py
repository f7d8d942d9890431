"""Starting runs, cancelling calls, and acting on people's decisions."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import receiver

from approvals import actions as approvals
from approvals.models import Approval
from approvals.models import Status as Decision
from studio.accounts.models import Person
from studio.agents.models import Key
from studio.calls import rates, transitions
from studio.calls.models import Call, Run, Status
from studio.refusal import Refusal

CANCELLED = (Status.CANCELLED, "cancelled", "It was cancelled before it was sent.")


def start_run(key: Key, *, username: str = "", label: str = "") -> Run:
    rates.count_alone(key)
    person = key.person
    if username and (person is None or person.username != username):
        if not key.may_name_person:
            raise Refusal(
                "person_not_allowed",
                "This key may not name a person. Staff can make a key that may.",
            )
        person = Person.objects.filter(username=username, is_active=True).first()
        if person is None:
            raise Refusal("unknown_person", f"There is no active person named {username}.")
    return Run.objects.create(agent=key.agent, person=person, label=label)


def find_run(key: Key, run_id: UUID) -> Run:
    if run := Run.objects.reached_by(key).filter(pk=run_id).first():
        return run
    raise Refusal("not_found", "This key has no run with that id.")


def find_call(key: Key, call_id: UUID) -> Call:
    if call := Call.objects.reached_by(key).select_related("approval").filter(pk=call_id).first():
        return call
    raise Refusal("not_found", "This key has no call with that id.")


@transaction.atomic
def cancel(call_id: UUID) -> None:
    """Withdraw a call that has not been sent. One that has is left to end by itself."""
    calls = Call.objects.filter(pk=call_id).defer("arguments_json", "result_json")
    if approval := calls.get().approval:
        approvals.withdraw(approval)
    # Read again: a person may have allowed it a moment ago.
    if call := calls.filter(status=Status.QUEUED).first():
        transitions.end([(call, call.ending(*CANCELLED))])


@receiver(approvals.decided)
def _follow_decision(approval: Approval, **_: Any) -> None:
    waiting = Call.objects.filter(approval=approval, status=Status.WAITING)
    call = waiting.defer("arguments_json").get()
    if approval.status == Decision.ALLOWED:
        transitions.queue([call])
        return
    if approval.status == Decision.DENIED:
        note = f" Their note: {approval.note}" if approval.note else ""
        ending = call.ending(Status.DENIED, "denied", f"A person denied this call.{note}")
    elif approval.status == Decision.EXPIRED:
        cause = "Too few people allowed it" if approval.allowers else "Nobody decided"
        ending = call.ending(Status.EXPIRED, "expired", f"{cause} in time, so it did not run.")
    else:
        ending = call.ending(*CANCELLED)
    transitions.end([(call, ending)])
