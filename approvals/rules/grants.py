"""Allowing a tool for the rest of a run, or for a while."""

from datetime import timedelta
from typing import Any, Literal

from django.db import transaction
from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from approvals.models import Approval, Grant, Requester
from connectors.audit import log
from connectors.lib.config_cache import Snapshot
from connectors.lib.people import Person

Length = int | Literal["run"]  # Minutes.

# Sent with `approval`. Its requester answers with a sentence about the next call of that kind.
foresee = Signal()


def objection(approval: Approval, length: Length) -> str | None:
    most = approval.requester.grant_minutes
    if not most:
        return "Staff have not permitted grants for this agent."
    if approval.why:
        return "A rule or a changed tool asks about this call, and a grant would not stop that."
    if length != "run" and not 1 <= length <= most:
        return f"A grant for this agent can last from 1 to {most} minutes."
    return None


def make(approval: Approval, length: Length, *, by: Person) -> None:
    minutes = approval.requester.grant_minutes if length == "run" else length
    grant = Grant.objects.create(
        approval=approval,
        run_id=approval.run_id if length == "run" else None,
        granted_by=by,
        expires_at=timezone.now() + timedelta(minutes=minutes),
    )
    run = f" in run {grant.run_id}" if grant.run_id else ""
    log.record("granted", grant, [f"For {minutes} minutes{run}."], by=by)


def covering(
    snapshot: Snapshot, requester_id: int, tool_name: str, version_id: Any, person_id: int | None
) -> list[Grant]:
    """Those in force, for any run."""
    found = Grant.objects.lasting().filter(
        suspended=False,
        approval__requester=requester_id,
        approval__tool_name=tool_name,
        approval__version_id=version_id,
        approval__person=person_id,
    )
    return [
        grant for grant in found.select_related("granted_by") if snapshot.get(_has_basis, grant)
    ]


def _has_basis(_: Snapshot, grant: Grant) -> bool:
    """Whether its maker could still make it."""
    maker = grant.granted_by
    theirs = Approval.objects.addressed_to(maker).filter(pk=grant.approval_id)
    return maker.is_active and (maker.has_perm("approvals.decide_for_others") or theirs.exists())


def revoke_baseless(snapshot: Snapshot) -> None:
    """So that they are not listed, and do not come back."""
    for grant in Grant.objects.lasting().select_related("granted_by"):
        if not snapshot.get(_has_basis, grant):
            revoke(grant, by=None)


def shorten_to_limit(requester: Requester) -> None:
    latest = F("created_at") + timedelta(minutes=requester.grant_minutes)
    theirs = Grant.objects.lasting().filter(approval__requester=requester.pk)
    theirs.filter(expires_at__gt=latest).update(expires_at=latest)


def open_to(user: Person) -> QuerySet[Grant]:
    related = ("approval__requester", "approval__person", "granted_by")
    found = Grant.objects.lasting().open_to(user).select_related(*related)
    return found.defer("approval__arguments_json")


@transaction.atomic
def revoke(grant: Grant, *, by: Person | None) -> bool:
    """False if it had already ended."""
    if revoked := Grant.objects.lasting().filter(pk=grant.pk).update(revoked_at=timezone.now()):
        log.record("revoked", grant, by=by)
    return bool(revoked)


def outlook(ended: Grant) -> str:
    """What will become of the next call that this grant would have covered."""
    return " ".join(str(said) for _, said in foresee.send(Grant, approval=ended.approval))


@transaction.atomic
def confirm(grant: Grant, *, by: Person) -> None:
    if Grant.objects.lasting().filter(pk=grant.pk, suspended=True).update(suspended=False):
        log.record("confirmed", grant, by=by)
