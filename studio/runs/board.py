"""Placing a run's steps on a time axis, in hundredths of its width."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from studio.runs.steps import Step

THINNEST = 0.8


def lay_out(steps: list[Step]) -> dict[str, Any]:
    now = timezone.now()
    start = min((step.began for step in steps), default=now)
    seconds = max([0.001, *(((step.ended or now) - start).total_seconds() for step in steps)])

    def bar(began: datetime, ended: datetime | None) -> tuple[str, str]:
        width = max(THINNEST, 100 * ((ended or now) - began).total_seconds() / seconds)
        return (
            f"{min(100 * (began - start).total_seconds() / seconds, 100 - width):.2f}",
            f"{width:.2f}",
        )

    rows = []
    for step in steps:
        approval = step.call and step.call.approval
        waited = bar(approval.created_at, approval.decided_at) if approval else None
        took = duration(((step.ended or now) - step.began).total_seconds())
        rows.append(
            {"step": step, "bar": bar(step.began, step.ended), "waited": waited, "took": took}
        )
    return {"rows": rows, "marks": ["0", duration(seconds / 2), duration(seconds)]}


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
