"""Passing a server's progress reports on to whoever waits for the call."""

import asyncio
from typing import Any
from uuid import UUID

from connectors.lib.grouping import Grouper
from studio.calls.messaging import announcements
from studio.calls.messaging.announcements import Announcement

MOST_UNSENT = 100  # A server that reports faster than they can be sent loses some.


class Relay:
    def __init__(self, call_id: UUID) -> None:
        self._call_id = call_id.hex
        self._unsent: set[asyncio.Future[None]] = set()

    def report(self, progress: dict[str, Any]) -> None:
        if len(self._unsent) < MOST_UNSENT:
            self._unsent.add(sending := _publish_together((self._call_id, {"progress": progress})))
            sending.add_done_callback(self._unsent.discard)

    async def flush(self) -> None:
        """So that no report arrives after the result."""
        await asyncio.gather(*self._unsent, return_exceptions=True)


def _publish(reports: list[Announcement]) -> list[None]:
    announcements.publish(reports)
    return [None] * len(reports)


_publish_together = Grouper(_publish)
