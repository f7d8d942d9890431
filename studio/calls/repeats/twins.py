"""Warning an approver of an identical call, which may be the same request made twice."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Max, Q
from django.dispatch import receiver
from django.utils import timezone

from approvals import cautions
from connectors.models import MAX_TIMEOUT
from studio.calls.models import OPEN, Call, Status

RECENT = timedelta(minutes=30)
ABOUT_ENDED = {
    Status.SUCCEEDED: "An identical call ran {ago}.",
    Status.UNKNOWN: "An identical call was sent {ago}, and may have run.",
    Status.FAILED: "An identical call was tried {ago}, and failed.",
}


@receiver(cautions.find)
def _warn(approval_ids: list[UUID], **_: Any) -> dict[UUID, str]:
    now = timezone.now()
    asking = Call.objects.filter(approval__in=approval_ids, status=Status.WAITING)
    likenesses = dict(asking.values_list("approval", "likeness"))
    longest_life = timedelta(seconds=settings.STUDIO_APPROVAL_SECONDS + MAX_TIMEOUT)
    alike = Call.objects.filter(
        Q(status__in=OPEN) | Q(status__in=ABOUT_ENDED, ended_at__gt=now - RECENT),
        likeness__in=set(likenesses.values()),
        repeatable=False,
        created_at__gt=now - RECENT - longest_life,
    )
    totals = alike.values_list("likeness", "status").annotate(Count("pk"), Max("ended_at"))
    found = {(likeness, status): (count, last) for likeness, status, count, last in totals}
    return {pk: _warning(likeness, found, now) for pk, likeness in likenesses.items()}


def _warning(likeness: str, found: dict[tuple[str, str], tuple[int, Any]], now: datetime) -> str:
    said = [
        sentence.format(ago=_ago(now - found[likeness, status][1]))
        for status, sentence in ABOUT_ENDED.items()
        if (likeness, status) in found
    ]
    if (likeness, Status.QUEUED) in found or (likeness, Status.RUNNING) in found:
        said.append("An identical call is under way.")
    others = found.get((likeness, Status.WAITING), (1, None))[0] - 1
    if others == 1:
        said.append("An identical call is also waiting for approval.")
    elif others:
        said.append(f"{others} identical calls are also waiting for approval.")
    return " ".join(said)


def _ago(elapsed: timedelta) -> str:
    minutes = int(elapsed.total_seconds() // 60)
    if minutes < 1:
        return "less than a minute ago"
    return "a minute ago" if minutes == 1 else f"{minutes} minutes ago"
