from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db.models import F
from django.utils import timezone

from approvals import actions as approvals
from approvals import grants
from approvals.models import Approval
from connectors.lib import config_cache
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import write_transaction
from connectors.lib.grouping import LARGEST_GROUP
from studio.agents import callers
from studio.calls import callbacks, conversations, executor, gate, transitions
from studio.calls.executor import server_sessions
from studio.calls.models import Call, Status
from studio.calls.repeats import joining
from studio.calls.upkeep import heartbeat, restoring, retention
from studio.refusal import Refusal

MAX_ATTEMPTS = 2
CLOCKS_DIFFER = timedelta(minutes=2)  # Between hosts, at most.


@shared_task
def run_calls(call_ids: list[str]) -> None:
    executor.execute(call_ids)


@shared_task
def sweep() -> None:
    """Recover from the rows alone: expire approvals, and pick up calls that were lost."""
    approvals.expire_overdue()
    config_cache.current().get(_report_obstacles)  # So, once after each change.
    config_cache.current().get(grants.revoke_baseless)
    _follow_clock_back()
    overdue = Call.objects.filter(overdue_at__isnull=False, overdue_at__lte=timezone.now())
    oldest = overdue.defer("arguments_json").order_by("overdue_at")
    while calls := list(oldest[:LARGEST_GROUP]):
        with write_transaction():
            transitions.queue([call for call in calls if _may_be_sent(call)])
            transitions.end([(call, _lost(call)) for call in calls if not _may_be_sent(call)])
    heartbeat.beat()


@shared_task
def sweep_sessions() -> None:
    server_sessions.sweep()


@shared_task
def call_back() -> None:
    callbacks.outbox.send_due()


@shared_task
def delete_old_runs() -> None:
    callbacks.outbox.forget_old()
    joining.forget_old()
    conversations.forget_old()
    server_sessions.forget_old()
    restoring.outdate_backups()
    if settings.STUDIO_KEEP_DAYS:
        retention.delete_older_than(settings.STUDIO_KEEP_DAYS)


def _report_obstacles(snapshot: Snapshot) -> bool:
    waiting = Call.objects.filter(approval__in=Approval.objects.waiting()).defer("arguments_json")
    for call in waiting.annotate(reported=F("approval__outcome")):
        try:
            gate.judge_again(callers.recall(snapshot, call.key_id), call)
            obstacle = ""
        except Refusal as refusal:
            obstacle = f"This will not run even if you allow it. {refusal.message}"
        if call.approval_id and obstacle != call.reported:
            approvals.report_obstacle(call.approval_id, obstacle)
    return True


def _follow_clock_back() -> None:
    """After the clock is set back, a lost call would otherwise wait until it had caught up."""
    now = timezone.now()
    distant = Call.objects.filter(overdue_at__isnull=False, overdue_at__gt=now + CLOCKS_DIFFER)
    for pk, overdue_at, timeout in distant.values_list("pk", "overdue_at", "version__timeout"):
        latest = executor.lost_at(now, timeout or settings.STUDIO_REQUEST_SECONDS)
        if overdue_at and overdue_at > latest + CLOCKS_DIFFER:
            with write_transaction():
                Call.objects.filter(pk=pk, overdue_at=overdue_at).update(overdue_at=latest)


def _may_be_sent(call: Call) -> bool:
    return call.status == Status.QUEUED or (call.repeatable and call.attempts < MAX_ATTEMPTS)


def _lost(call: Call) -> dict[str, object]:
    cause = "The worker stopped before it had recorded an answer."
    if call.repeatable:
        return call.ending(Status.FAILED, "interrupted", f"{cause} Try again.")
    return executor.outcome_unknown(call, cause)
