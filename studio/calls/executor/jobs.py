"""A claimed call, with all that is needed to make it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from connectors.catalog import Pinned
from connectors.kinds.invocation import Outcome, SessionOwner
from connectors.models import Version
from studio.calls.executor import lanes
from studio.calls.messaging.progress import Relay
from studio.calls.models import Call

# How long past its time limit a running call may go unrecorded before it counts as lost.
GRACE_SECONDS = 20


@dataclass(frozen=True)
class Job:
    call: Call
    timeout: float
    send: Callable[[], Awaitable[Outcome]]
    progress: Relay | None = None
    lane: lanes.Lane = field(default_factory=lanes.Lane)
    destination: tuple[SessionOwner, Version] | None = None  # None for a built-in tool.
    pinned: Pinned | None = None  # As it bound when the call was claimed.
    connection_id: UUID | None = None


def lost_at(now: datetime, timeout: float) -> datetime:
    return now + timedelta(seconds=timeout + GRACE_SECONDS)
