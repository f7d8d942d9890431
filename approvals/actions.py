"""Asking, deciding, withdrawing and expiring. The first of these to reach an approval wins."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from approvals import grants, needs
from approvals.models import Approval, ApprovalQuerySet, Need, Status
from approvals.rules import Verdict
from connectors.audit import log
from connectors.lib.database import write_transaction
from connectors.lib.people import Person

# Sent with `approval`, inside the transaction that ends its wait.
decided = Signal()


class TooLate(Exception):
    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.state)
        self.approval = approval


class NotAllowed(Exception):
    """The person may see the approval, but cannot allow it as they asked."""


class AlreadyAllowed(NotAllowed):
    pass


def ask(verdict: Verdict, **shown: Any) -> Approval:
    """An unsaved approval, for the requester to `save` with its own record."""
    expires_at = timezone.now() + timedelta(seconds=settings.STUDIO_APPROVAL_SECONDS)
    approval = Approval(expires_at=expires_at, why=verdict.why, **shown)
    approval.unsaved_needs = wanted = needs.of(verdict.asking)
    approval.needs_text = " and ".join(map(str, wanted))
    approval.for_groups_only = bool(wanted) and all(need.group for need in wanted)
    approval.excluded = _excluded(verdict, approval)
    return approval


def save(asked: list[Approval]) -> None:
    if asked:
        Approval.objects.bulk_create(asked)
        Need.objects.bulk_create(
            Need(approval=approval, group=need.group, group_name=need.group_name, count=need.count)
            for approval in asked
            for need in approval.unsaved_needs
        )


def satisfies(approval: Approval, verdict: Verdict) -> bool:
    """Whether those who allowed it are enough for the rules as they are now."""
    wanted = needs.of(verdict.asking) or [Need(count=1)]
    return not needs.unmet(wanted, approval, excluded=_excluded(verdict, approval))


def _excluded(verdict: Verdict, approval: Approval) -> int | None:
    return approval.person_id if any(rule.exclude_person for rule in verdict.asking) else None


def decide(
    approval_id: UUID,
    *,
    allow: bool,
    by: Person,
    note: str = "",
    grant: grants.Length | None = None,
) -> Approval:
    """One denial is enough. An approval that needs more people to allow it goes on waiting.

    Raises Approval.DoesNotExist if it is not this person's to decide.
    """
    approval = Approval.objects.open_to(by).get(pk=approval_id)
    with write_transaction():
        waiting = Approval.objects.waiting().filter(pk=approval_id)
        if not waiting.select_for_update(no_key=True).values_list("pk"):
            approval.refresh_from_db()
            raise TooLate(approval)
        about = [f"Agent: {approval.requester}", *([f"Note: {note}"] if note else [])]
        log.record("allowed" if allow else "denied", approval, about, by=by)
        if allow and not _add_to_those_allowing(approval, by, grant):
            return approval
        status = Status.ALLOWED if allow else Status.DENIED
        _end(Approval.objects.all(), approval, status, decided_by=by, note=note)
    return approval


def _add_to_those_allowing(approval: Approval, by: Person, grant: grants.Length | None) -> bool:
    """Whether they are now enough."""
    if objection := needs.objection(approval, by) or (
        grant is not None and grants.objection(approval, grant)
    ):
        raise NotAllowed(objection)
    _, is_new = Approval.allowed_by.through.objects.get_or_create(approval=approval, person=by)
    if not is_new:
        raise AlreadyAllowed("You have already allowed this call. It waits for someone else.")
    if grant is not None:
        grants.make(approval, grant, by=by)
    wanted = approval.needs.all() if approval.needs_text else []
    return not needs.unmet(wanted, approval, excluded=approval.excluded)


def withdraw(approval: Approval) -> bool:
    return _end(Approval.objects.waiting(), approval, Status.CANCELLED)


def expire_overdue() -> None:
    overdue = Approval.objects.filter(status=Status.WAITING, expires_at__lte=timezone.now())
    for approval in overdue.defer("arguments_json")[:1000]:
        _end(overdue, approval, Status.EXPIRED)


def report_outcome(approval_id: UUID, outcome: str, *, went_wrong: bool) -> None:
    Approval.objects.filter(pk=approval_id).update(outcome=outcome, went_wrong=went_wrong)


def report_obstacle(approval_id: UUID, obstacle: str) -> None:
    """Say why allowing a waiting approval would be of no use. Empty, if it now would."""
    Approval.objects.waiting().filter(pk=approval_id).update(outcome=obstacle)


@transaction.atomic
def _end(still: ApprovalQuerySet, approval: Approval, status: Status, **changes: Any) -> bool:
    changes |= {"status": status, "decided_at": timezone.now(), "outcome": ""}
    if not still.filter(pk=approval.pk).update(**changes):
        return False
    for name, value in changes.items():
        setattr(approval, name, value)
    decided.send(Approval, approval=approval)
    return True
