"""Asking, deciding, withdrawing and expiring. The first of these to reach an approval wins."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from approvals.models import Approval, ApprovalQuerySet, Status

# Sent with `approval`, inside the transaction that ends its wait.
decided = Signal()


class TooLate(Exception):
    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.state)
        self.approval = approval


def ask(**shown: Any) -> Approval:
    """An unsaved approval, for the requester to save with its own record."""
    expires_at = timezone.now() + timedelta(seconds=settings.STUDIO_APPROVAL_SECONDS)
    return Approval(expires_at=expires_at, **shown)


def decide(approval_id: UUID, *, allow: bool, by: Any, note: str = "") -> Approval:
    """Raises Approval.DoesNotExist if it is not this person's to decide."""
    approval = Approval.objects.open_to(by).get(pk=approval_id)
    status = Status.ALLOWED if allow else Status.DENIED
    if not _end(Approval.objects.waiting(), approval, status, decided_by=by, note=note):
        approval.refresh_from_db()
        raise TooLate(approval)
    return approval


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
