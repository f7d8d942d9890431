"""Keeping one struggling server from using up a worker: a cap, and a circuit breaker.

Each agent has its own, because it may be that agent's calls that are too many or too slow.
"""

import time
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.conf import settings

from connectors.failures import Failure, ServerAway
from studio.refusal import Refusal

FAILURES_IN_A_ROW = 10
REST_SECONDS = 10


@dataclass(eq=False)
class Lane:
    """One agent's calls to one server in this process. Only the event loop changes the counts."""

    in_flight: int = 0
    failures: int = 0
    rests_until: float = 0

    def let_in(self, ahead: int) -> Refusal | None:
        """`ahead` calls have been let in and are not yet in flight."""
        if self.in_flight + ahead >= (most := settings.STUDIO_MAX_CALLS_IN_FLIGHT):
            message = f"This agent has {most} calls to it under way, the limit. Try again soon."
            return Refusal("connector_busy", message)
        if self.failures >= FAILURES_IN_A_ROW:
            if time.monotonic() < self.rests_until:
                message = f"The server is not answering. Try again in {REST_SECONDS} s."
                return Refusal("connector_resting", message)
            self.rests_until = time.monotonic() + REST_SECONDS  # This one call finds out.
        return None

    def note(self, failure: Failure | None) -> None:
        if failure and (
            failure.code in ("timeout", "unreachable") or isinstance(failure, ServerAway)
        ):
            self.failures += 1
            self.rests_until = time.monotonic() + REST_SECONDS
        else:
            self.failures = 0


@lru_cache(maxsize=10_000)
def lane(agent_id: int, connector_id: UUID, url: str) -> Lane:
    return Lane()
