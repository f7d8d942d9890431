"""A key's limit of requests a minute."""

import math
from datetime import datetime, timedelta

from django.utils import timezone

from connectors.lib import sql
from connectors.lib.database import write_transaction
from studio.agents.models import Key
from studio.calls.models import Call, Meter
from studio.refusal import Refusal

MINUTE = timedelta(minutes=1)
COSTLY_TO_CHECK = 2**14  # Characters of arguments.
_near_limit: set[int] = set()  # Keys whose meters are worth reading before anything is checked.


class RateLimited(Refusal):
    def __init__(self, limit: int, meter: Meter, now: datetime) -> None:
        left = meter.minute_began + MINUTE - now
        self.retry_after = min(60, max(1, math.ceil(left.total_seconds())))
        message = f"This key may make {limit:,} calls a minute. Try again in {self.retry_after} s."
        super().__init__("rate_limited", message)


def lock_meters(key_ids: set[int]) -> dict[int, Meter]:
    return sql.lock_or_make(Meter, key_ids, lambda pk: Meter(key_id=pk))


def count(meter: Meter, limit: int, now: datetime) -> None:
    """Count one request on a locked meter, or raise. The caller saves it."""
    if _is_past(meter, now):
        meter.minute_began, meter.calls_this_minute = now, 0
    if meter.calls_this_minute + 1 >= limit:
        _near_limit.add(meter.pk)
    if meter.calls_this_minute >= limit:
        raise RateLimited(limit, meter, now)
    meter.calls_this_minute += 1


def count_alone(key: Key) -> None:
    """For a request that is not a call."""
    if limit := key.agent.rate_limit:
        with write_transaction():
            meter = lock_meters({key.pk})[key.pk]
            count(meter, limit, timezone.now())
            meter.save()


def check_early(call: Call) -> None:
    """Spares checking a call that admission will refuse. An ordinary call costs no query."""
    limit = call.agent.rate_limit
    if limit and (call.key_id in _near_limit or len(call.arguments_json) > COSTLY_TO_CHECK):
        for meter in sql.select(Meter, "key_id", [call.key_id]):
            if meter.calls_this_minute >= limit and not _is_past(meter, now := timezone.now()):
                raise RateLimited(limit, meter, now)
        _near_limit.discard(call.key_id)


def _is_past(meter: Meter, now: datetime) -> bool:
    """A minute that begins in the future is from before the clock was set back."""
    return abs(now - meter.minute_began) >= MINUTE
