"""Moving a saved call on. Each move is one conditional UPDATE, so only the first mover wins."""

from functools import partial
from typing import Any

from django.db import transaction

from approvals import actions as approvals
from studio.calls import announcements, dispatch, endings
from studio.calls.models import Call, Status

OUTCOMES = {
    Status.SUCCEEDED: "It ran.",
    Status.FAILED: "It failed.",
    Status.UNKNOWN: "It was sent, but no answer came. Check whether it took effect.",
}


def move(call: Call, **columns: Any) -> bool:
    """Change the row, unless it has moved on since `call` was read."""
    unmoved = Call.objects.filter(pk=call.pk, status=call.status, attempts=call.attempts)
    return bool(unmoved.update(**columns))


def queue(calls: list[Call]) -> None:
    moved = [c.pk for c in calls if move(c, status=Status.QUEUED, overdue_at=dispatch.overdue_at())]
    dispatch.after_commit(moved)
    announcements.after_commit(call.pk for call in calls if call.detached)


def end(ends: list[tuple[Call, dict[str, Any]]]) -> None:
    """End each call with its columns, from `Call.ending`. Must be inside a transaction."""
    ended = []
    for call, columns in ends:
        if not move(call, **columns):
            continue
        ended.append((call, columns))
        if call.approval_id and call.status != Status.WAITING:
            outcome = OUTCOMES.get(columns["status"], "It did not run.")
            if columns["status"] in (Status.FAILED, Status.REFUSED, Status.CANCELLED):
                outcome += f" {columns['error_message']}"
            went_wrong = columns["status"] != Status.SUCCEEDED
            approvals.report_outcome(call.approval_id, outcome, went_wrong=went_wrong)
    if ended:
        transaction.on_commit(partial(_report, ended), robust=True)
        announcements.after_commit(call.pk for call, _ in ended)


def _report(ends: list[tuple[Call, dict[str, Any]]]) -> None:
    for call, columns in ends:  # Only now: a transaction that fails is tried again with them.
        call.take(columns)
    endings.report([call for call, _ in ends])
