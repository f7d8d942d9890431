"""Calls, errors and latency for each of the last 24 hours."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Avg, CharField, Count, Q
from django.db.models.functions import Cast, Left
from django.utils import timezone

from studio.calls.models import CallQuerySet, Status

HOURS = 24


def charts(calls: CallQuerySet) -> list[dict[str, Any]]:
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour - timedelta(hours=ago) for ago in reversed(range(HOURS))]
    # An id starts with its time in milliseconds, so this needs no index of its own.
    first_id = UUID(int=int(hours[0].timestamp() * 1000) << 80)
    # Not TruncHour, which on SQLite calls Python for each row. Both databases write UTC.
    by_hour = calls.filter(pk__gte=first_id).values(hour=Left(Cast("created_at", CharField()), 13))
    rows = by_hour.annotate(
        calls=Count("*"),
        errors=Count("status", filter=Q(status__in=[Status.FAILED, Status.UNKNOWN])),
        latency=Avg("ms", filter=Q(attempts__gt=0)),
    )
    found: dict[str, Any] = {row["hour"]: row for row in rows}
    drawn = []
    for key, title, tone in (
        ("calls", "Calls", ""),
        ("errors", "Errors", "bad"),
        ("latency", "Mean latency", ""),
    ):
        values = [round(found.get(f"{hour:%Y-%m-%d %H}", {}).get(key) or 0) for hour in hours]
        most = max(values)
        bars = [
            {"hour": hour, "value": value, "height": value and max(2, round(100 * value / most))}
            for hour, value in zip(hours, values, strict=True)
        ]
        headline = f"up to {most:,} ms" if key == "latency" else f"{sum(values):,}"
        drawn.append({"title": title, "tone": tone, "headline": headline, "bars": bars})
    return drawn
