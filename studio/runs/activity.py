"""Calls, errors and latency for each of the last 24 hours."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Avg, CharField, Count, Q
from django.db.models.functions import Cast, Left
from django.urls import reverse
from django.utils import timezone

from studio.calls.models import ERRORS, CallQuerySet

HOURS = 24


def charts(calls: CallQuerySet, **filters: str) -> list[dict[str, Any]]:
    """`filters` give the same calls in the list that each count links to."""
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour - timedelta(hours=ago) for ago in reversed(range(HOURS))]
    # An id starts with its time in milliseconds, so this needs no index of its own.
    first_id = UUID(int=int(hours[0].timestamp() * 1000) << 80)
    # Not TruncHour, which on SQLite calls Python for each row. Both databases write UTC.
    by_hour = calls.filter(pk__gte=first_id).values(hour=Left(Cast("created_at", CharField()), 13))
    rows = by_hour.annotate(
        calls=Count("*"),
        errors=Count("status", filter=ERRORS),
        latency=Avg("ms", filter=Q(attempts__gt=0)),
    )
    found: dict[str, Any] = {row["hour"]: row for row in rows}
    drawn = []
    filters["since"] = hours[0].isoformat()
    for key, title, tone, link in (
        ("calls", "Calls", "", link_to_calls(**filters)),
        ("errors", "Errors", "bad", link_to_calls(**filters, outcome="error")),
        ("latency", "Mean latency", "", ""),
    ):
        values = [round(found.get(f"{hour:%Y-%m-%d %H}", {}).get(key) or 0) for hour in hours]
        most = max(values)
        bars = [
            {"hour": hour, "value": value, "height": value and max(2, round(100 * value / most))}
            for hour, value in zip(hours, values, strict=True)
        ]
        headline = f"up to {most:,} ms" if key == "latency" else f"{sum(values):,}"
        drawn.append(
            {"title": title, "tone": tone, "headline": headline, "link": link, "bars": bars}
        )
    return drawn


def link_to_calls(**filters: str) -> str:
    return reverse("admin:calls_call_changelist", query=filters)
