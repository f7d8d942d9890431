from celery import shared_task
from django.utils import timezone

from approvals import actions as approvals
from studio.calls import executor, transitions
from studio.calls.grouping import LARGEST_GROUP, write_transaction
from studio.calls.models import Call, Status

MAX_ATTEMPTS = 2


@shared_task
def run_calls(call_ids: list[str]) -> None:
    executor.execute(call_ids)


@shared_task
def sweep() -> None:
    """Recover from the rows alone: expire approvals, and pick up calls that were lost."""
    approvals.expire_overdue()
    overdue = Call.objects.filter(overdue_at__isnull=False, overdue_at__lte=timezone.now())
    oldest = overdue.defer("arguments_json").order_by("overdue_at")
    while calls := list(oldest[:LARGEST_GROUP]):
        with write_transaction():
            transitions.queue([call for call in calls if _may_be_sent(call)])
            transitions.end([(call, _lost(call)) for call in calls if not _may_be_sent(call)])


def _may_be_sent(call: Call) -> bool:
    return call.status == Status.QUEUED or (call.repeatable and call.attempts < MAX_ATTEMPTS)


def _lost(call: Call) -> dict[str, object]:
    cause = "The worker stopped before it had recorded an answer."
    if call.repeatable:
        return call.ending(Status.FAILED, "interrupted", f"{cause} Try again.")
    return executor.outcome_unknown(call, cause)
