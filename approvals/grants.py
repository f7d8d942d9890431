"""Allowing a tool for the rest of a run, or for a while."""

from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Approval, Grant, Requester
from connectors.audit import log

Length = int | Literal["run"]  # Minutes.


def objection(approval: Approval, length: Length) -> str | None:
    most = approval.requester.grant_minutes
    if not most:
        return "Staff have not permitted grants for this agent."
    if approval.why:
        return "A rule or a changed tool asks about this call, and a grant would not stop that."
    if length != "run" and not 1 <= length <= most:
        return f"A grant for this agent can last from 1 to {most} minutes."
    return None


def make(approval: Approval, length: Length, *, by: Any) -> None:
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
    requester: Requester, tool_name: str, version_id: UUID | None, person_id: int | None
) -> list[Grant]:
    """Those in force, for any run. Lowering the agent's limit shortens them."""
    since = timezone.now() - timedelta(minutes=requester.grant_minutes)
    found = Grant.objects.lasting().filter(
        suspended=False,
        created_at__gt=since,
        granted_by__is_active=True,
        approval__requester=requester,
        approval__tool_name=tool_name,
        approval__version_id=version_id,
        approval__person=person_id,
    )
    return list(found.select_related("granted_by"))


def open_to(user: Any) -> QuerySet[Grant]:
    related = ("approval__requester", "approval__person", "granted_by")
    found = Grant.objects.lasting().open_to(user).select_related(*related)
    return found.defer("approval__arguments_json")


@transaction.atomic
def revoke(grant: Grant, *, by: Any) -> None:
    if Grant.objects.lasting().filter(pk=grant.pk).update(revoked_at=timezone.now()):
        log.record("revoked", grant, by=by)


@transaction.atomic
def confirm(grant: Grant, *, by: Any) -> None:
    if Grant.objects.lasting().filter(pk=grant.pk, suspended=True).update(suspended=False):
        log.record("confirmed", grant, by=by)
