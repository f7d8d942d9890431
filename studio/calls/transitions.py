"""Moving a saved call on. Each move is one conditional UPDATE, so only the first mover wins."""

from typing import Any

from approvals import actions as approvals
from studio.calls import announcements, dispatch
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
        ended.append(call.pk)
        if call.approval_id and call.status != Status.WAITING:
            outcome = OUTCOMES.get(columns["status"], "It did not run.")
            if columns["status"] in (Status.FAILED, Status.REFUSED, Status.CANCELLED):
                outcome += f" {columns['error_message']}"
            went_wrong = columns["status"] != Status.SUCCEEDED
            approvals.report_outcome(call.approval_id, outcome, went_wrong=went_wrong)
    announcements.after_commit(ended)
