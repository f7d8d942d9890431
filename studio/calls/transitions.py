"""Moving a saved call on. Each move is one conditional UPDATE, so only the first mover wins."""

from typing import Any

from django.db import transaction

from approvals import actions as approvals
from connectors.lib import sql
from studio.calls import callbacks, endings
from studio.calls.messaging import announcements, dispatch
from studio.calls.messaging.announcements import Announcement
from studio.calls.models import Call, Status

Ending = tuple[Call, dict[str, Any]]  # With the columns from `Call.ending`.
MOST_ANNOUNCED = 2**15  # Characters of a result. Every web process gets each announcement.
NOT_FOR_CALLERS = ("arguments_json", "error_detail")
OUTCOMES = {
    Status.SUCCEEDED: "It ran.",
    Status.FAILED: "It failed.",
    Status.UNKNOWN: "It was sent, but no answer came. Check whether it took effect.",
}


def move(call: Call, **columns: Any) -> bool:
    """Change the row, unless it has moved on since `call` was read."""
    return bool(sql.update(Call, [(_unmoved(call), columns)]))


def _unmoved(call: Call) -> sql.Columns:
    return {"id": call.pk, "status": call.status, "attempts": call.attempts}


def queue(calls: list[Call]) -> None:
    moved = [c.pk for c in calls if move(c, status=Status.QUEUED, overdue_at=dispatch.overdue_at())]
    dispatch.after_commit(moved)
    announcements.after_commit(call.pk for call in calls if call.detached)


def end(ends: list[Ending]) -> None:
    """End each call with its columns, from `Call.ending`. Must be inside a transaction."""
    ended = ends
    if sql.update(Call, [(_unmoved(call), columns) for call, columns in ends]) < len(ends):
        ended = [(call, columns) for call, columns in ends if _has_ended_so(call, columns)]
    for call, columns in ended:
        if call.approval_id and call.status != Status.WAITING:
            outcome = OUTCOMES.get(columns["status"], "It did not run.")
            if columns["status"] in (Status.FAILED, Status.REFUSED, Status.CANCELLED):
                outcome += f" {columns['error_message']}"
            went_wrong = columns["status"] != Status.SUCCEEDED
            approvals.report_outcome(call.approval_id, outcome, went_wrong=went_wrong)
    if ended:
        callbacks.plan([call for call, _ in ended])
        transaction.on_commit(lambda: _report(ended), robust=True)
        transaction.on_commit(lambda: announcements.publish(list(map(_news, ended))), robust=True)


def _has_ended_so(call: Call, columns: sql.Columns) -> bool:
    row = Call.objects.filter(pk=call.pk, attempts=call.attempts)
    if row.filter(status=columns["status"], ended_at=columns["ended_at"]).exists():
        return True
    # The sweep took this worker for dead. Its late answer is worth more than "unknown".
    is_answer = call.status == Status.RUNNING and columns["status"] != Status.UNKNOWN
    return is_answer and bool(row.filter(status=Status.UNKNOWN).update(**columns))


def _news(ending: Ending) -> Announcement:
    call, columns = ending
    # An approval is another row, which its caller needs too.
    if call.approval_id or len(columns.get("result_json", "")) > MOST_ANNOUNCED:
        return call.pk.hex, {}
    told = {name: value for name, value in columns.items() if name not in NOT_FOR_CALLERS}
    return call.pk.hex, {"ending": told | {"ended_at": columns["ended_at"].isoformat()}}


def _report(ends: list[Ending]) -> None:
    for call, columns in ends:  # Only now: a transaction that fails is tried again with them.
        call.take(columns)
    endings.report([call for call, _ in ends])
