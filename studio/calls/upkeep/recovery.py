"""The sweep, which needs nothing but the rows."""

from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from approvals import actions as approvals
from approvals.models import Approval
from approvals.rules import grants
from connectors.lib import config_cache
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import write_transaction
from connectors.lib.grouping import LARGEST_GROUP
from studio.agents import callers
from studio.calls import gate, transitions
from studio.calls.executor.jobs import lost_at
from studio.calls.models import Call, Status
from studio.calls.upkeep import heartbeat, restoring
from studio.refusal import Refusal

MAX_ATTEMPTS = 2
CLOCKS_DIFFER = timedelta(minutes=2)  # Between hosts, at most.

_followed_stamp: str | None = None


def sweep() -> None:
    """Expire approvals, and pick up calls that were lost."""
    approvals.expire_overdue()
    approvals.release_satisfied()
    _follow_configuration()
    _follow_clock_back()
    overdue = Call.objects.filter(overdue_at__isnull=False, overdue_at__lte=timezone.now())
    oldest = overdue.defer("arguments_json").order_by("overdue_at")
    while calls := list(oldest[:LARGEST_GROUP]):
        with write_transaction():
            transitions.queue([call for call in calls if _may_be_sent(call)])
            transitions.end([(call, _lost(call)) for call in calls if not _may_be_sent(call)])
    restoring.outdate_backups()
    heartbeat.beat()


def _follow_configuration() -> None:
    """Once after each change, bring waiting approvals and grants into line with it."""
    global _followed_stamp
    snapshot = config_cache.current()
    if snapshot.stamp != _followed_stamp:
        _report_obstacles(snapshot)
        grants.revoke_baseless(snapshot)
        _followed_stamp = snapshot.stamp


def _report_obstacles(snapshot: Snapshot) -> None:
    waiting = Call.objects.filter(approval__in=Approval.objects.waiting()).defer("arguments_json")
    for call in waiting.annotate(reported=F("approval__outcome")):
        try:
            gate.judge_again(callers.recall(snapshot, call.key_id), call)
            obstacle = ""
        except Refusal as refusal:
            obstacle = f"This will not run even if you allow it. {refusal.message}"
        if call.approval_id and obstacle != call.reported:
            approvals.report_obstacle(call.approval_id, obstacle)


def _follow_clock_back() -> None:
    """After the clock is set back, a lost call would otherwise wait until it had caught up."""
    now = timezone.now()
    distant = Call.objects.filter(overdue_at__isnull=False, overdue_at__gt=now + CLOCKS_DIFFER)
    for pk, overdue_at, timeout in distant.values_list("pk", "overdue_at", "version__timeout"):
        latest = lost_at(now, timeout or settings.STUDIO_REQUEST_SECONDS)
        if overdue_at and overdue_at > latest + CLOCKS_DIFFER:
            with write_transaction():
                Call.objects.filter(pk=pk, overdue_at=overdue_at).update(overdue_at=latest)


def _may_be_sent(call: Call) -> bool:
    return call.status == Status.QUEUED or (call.repeatable and call.attempts < MAX_ATTEMPTS)


def _lost(call: Call) -> dict[str, object]:
    cause = "The worker stopped before it had recorded an answer."
    if call.repeatable:
        return call.ending(Status.FAILED, "interrupted", f"{cause} Try again.")
    return call.ending_unknown(cause)
