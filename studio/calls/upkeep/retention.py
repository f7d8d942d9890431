"""Deleting old runs whole, with their calls, approvals and files."""

import time
from datetime import datetime, timedelta

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from approvals.models import Approval
from connectors.lib.database import write_transaction
from studio.calls.models import OPEN, UNEXPLAINED, Call, Run
from studio.calls.results import files

RUNS_AT_ONCE = 200
SECONDS_A_TURN = 10  # Of each minute, so that a backlog leaves time for calls.


def delete_older_than(days: int) -> None:
    before = timezone.now() - timedelta(days=days)
    stop_at = time.monotonic() + SECONDS_A_TURN
    while _delete_some(before) and time.monotonic() < stop_at:
        pass


def _delete_some(before: datetime) -> bool:
    """Whether there may be more."""
    needed = Q(status__in=OPEN) | UNEXPLAINED | Q(ended_at__gte=before)
    old = Run.objects.filter(
        ~Exists(Call.objects.filter(needed, run=OuterRef("pk"))), last_call_at__lt=before
    ).exclude(turns__created_at__gte=before)
    # Those that were asked again have lost their call.
    superseded = Approval.objects.filter(
        ~Exists(Call.objects.filter(approval=OuterRef("pk"))), decided_at__lt=before
    )
    approval_ids = list(superseded.values_list("pk", flat=True)[:RUNS_AT_ONCE])
    Approval.objects.filter(pk__in=approval_ids).only("pk").delete()
    run_ids = list(old.values_list("pk", flat=True)[:RUNS_AT_ONCE])
    for run_id in run_ids:
        with write_transaction():
            # Locked and checked again, because an agent may have just gone on with it.
            if not old.filter(pk=run_id).select_for_update().values_list("pk"):
                continue
            calls = Call.objects.filter(run=run_id)
            rows = list(calls.values_list("file", "approval"))
            # Files first. If that fails, the rows are still there for the next sweep.
            for name in (name for name, _ in rows if name):
                default_storage.delete(name)
                default_storage.delete(name + files.AS_TEXT)
            calls.only("pk").delete()
            Approval.objects.filter(pk__in=[pk for _, pk in rows if pk]).only("pk").delete()
            Run.objects.filter(pk=run_id).delete()
    return RUNS_AT_ONCE in (len(run_ids), len(approval_ids))
