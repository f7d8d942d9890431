"""Sending notifications and callbacks from their rows, and trying again when that fails."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from approvals.models import Delivery
from connectors.failures import Failure
from connectors.lib import loop
from connectors.lib.database import write_transaction

Row = TypeVar("Row", bound=Delivery)
Send = Callable[[], Awaitable[None]]

SECONDS_BEFORE_RETRY = (5, 30, 120, 600, 1800, 3600)
LEASE = timedelta(minutes=2)  # After which a worker that took a row counts as dead.
MOST_UNDER_WAY = 100  # In one process, so that a receiver which hangs cannot use up its sockets.


class Outbox(Generic[Row]):
    """`prepare` does the database's part, and returns None if there is nothing left to say.

    Both it and what it returns may raise a `Failure`.
    """

    def __init__(
        self,
        rows: QuerySet[Row],
        prepare: Callable[[Row], Send | None],
        report: Callable[[Row, str], Any] = lambda *_: None,
    ) -> None:
        self._rows, self._prepare, self._report = rows, prepare, report
        self._under_way: set[UUID] = set()

    def send_due(self) -> None:
        now = timezone.now()
        due = self._rows.filter(due_at__lte=now)
        room = max(0, MOST_UNDER_WAY - len(self._under_way))
        for row_id in due.order_by("due_at").values_list("pk", flat=True)[:room]:
            with write_transaction():
                taken = due.filter(pk=row_id).update(
                    due_at=now + LEASE, attempts=F("attempts") + 1, tried_at=now
                )
            if taken:
                self._under_way.add(row_id)
                loop.spawn(self._send(row_id), must_finish=True)

    def forget_old(self) -> None:
        now = timezone.now()
        sent = Q(error="", tried_at__lt=now - timedelta(hours=1))
        self._rows.filter(sent | Q(tried_at__lt=now - timedelta(days=7)), due_at=None).delete()

    async def _send(self, row_id: UUID) -> None:
        try:
            if row := await loop.in_thread(self._rows.filter(pk=row_id).first):
                await loop.in_thread(self._record, row, await self._try(row))
        finally:
            self._under_way.discard(row_id)

    async def _try(self, row: Row) -> str | None:
        """The error, which is empty if it was sent. None if there was nothing to send."""
        try:
            if (send := await loop.in_thread(self._prepare, row, slow=True)) is None:
                return None
            await send()
        except Failure as failure:
            return failure.detail
        return ""

    def _record(self, row: Row, error: str | None) -> None:
        due_at = None
        if error and row.attempts <= len(SECONDS_BEFORE_RETRY):
            due_at = timezone.now() + timedelta(seconds=SECONDS_BEFORE_RETRY[row.attempts - 1])
        with write_transaction():
            self._rows.filter(pk=row.pk).update(due_at=due_at, error=error or "")
            if error is not None:  # Sending nothing does not show that the receiver works again.
                self._report(row, error)
