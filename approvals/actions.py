"""Asking, deciding, withdrawing and expiring. The first of these to reach an approval wins."""

from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, F, Max, OuterRef, Q
from django.dispatch import Signal
from django.utils import timezone

from approvals.models import Approval, ApprovalQuerySet, Need, Status
from approvals.rules import Verdict, grants, needs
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
    return needs.are_met(wanted, approval, excluded=_excluded(verdict, approval))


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
        _lock_while_waiting(approval)
        about = [f"Agent: {approval.requester}", *([f"Note: {note}"] if note else [])]
        log.record("allowed" if allow else "denied", approval, about, by=by)
        if allow and not _add_to_those_allowing(approval, by, grant):
            return approval
        status = Status.ALLOWED if allow else Status.DENIED
        _end(Approval.objects.all(), approval, status, decided_by=by, note=note)
    return approval


def take_back(approval_id: UUID, *, by: Person) -> Approval:
    """Undo this person's Allow, if there is one, while the call waits for others.

    Raises as `decide` does.
    """
    approval = Approval.objects.open_to(by).get(pk=approval_id)
    with write_transaction():
        _lock_while_waiting(approval)
        if approval.allowed_by.contains(by):
            approval.allowed_by.remove(by)
            log.record("took back", approval, [f"Agent: {approval.requester}"], by=by)
    return approval


def _lock_while_waiting(approval: Approval) -> None:
    waiting = Approval.objects.waiting().filter(pk=approval.pk)
    if not waiting.select_for_update(no_key=True).values_list("pk"):
        approval.refresh_from_db()
        raise TooLate(approval)


def _add_to_those_allowing(approval: Approval, by: Person, grant: grants.Length | None) -> bool:
    """Whether they are now enough."""
    if objection := needs.objection(approval, by) or (
        grant is not None and grants.objection(approval, grant)
    ):
        raise NotAllowed(objection)
    _, is_new = Approval.allowed_by.through.objects.get_or_create(approval=approval, person=by)
    if not is_new and not _has_enough(approval):
        raise AlreadyAllowed("You have already allowed this call. It waits for someone else.")
    if grant is not None:
        grants.make(approval, grant, by=by)
    return _has_enough(approval)


def _has_enough(approval: Approval) -> bool:
    if not approval.needs_text:
        return True
    return needs.are_met(approval.needs.all(), approval, excluded=approval.excluded)


def release_satisfied() -> None:
    """An earlier Allow can come to count, as when its giver is reactivated or joins a group.

    Nobody may then be left to ask, so nothing else would end the wait.
    """
    if not Approval.objects.waiting().filter(allowed_by__isnull=False).exists():
        return  # The usual case. The query below takes 10 ms to build.
    given = Approval.allowed_by.through.objects
    active = Count("allowed_by", filter=Q(allowed_by__is_active=True), distinct=True)
    possible = (
        Approval.objects.waiting()
        .filter(Exists(given.filter(approval=OuterRef("pk"))))
        .alias(active=active, most_needed=Max("needs__count"))
        .filter(active__gte=F("most_needed"))
    )
    found = Approval.objects.filter(pk__in=possible.values("pk")).defer("arguments_json")
    for approval in found.with_people():
        if not _has_enough(approval):
            continue
        with suppress(TooLate), write_transaction():
            _lock_while_waiting(approval)
            approval.refresh_from_db()  # An Allow may have been taken back a moment ago.
            if _has_enough(approval):
                log.record("allowed", approval, ["Those who had allowed it are now enough."])
                last = given.filter(approval=approval).latest("pk").person
                _end(Approval.objects.all(), approval, Status.ALLOWED, decided_by=last)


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
