"""Whether a worker has done a sweep lately. That takes the scheduler, the broker and a worker."""

import time

from django.conf import settings

from studio.calls.messaging import announcements

KEY, SECONDS = "studio.heartbeat", 20
_until = 0.0


def beat() -> None:
    global _until
    _until = time.monotonic() + SECONDS
    if settings.REDIS_URL:
        announcements.redis_client().set(KEY, "", ex=SECONDS)


def is_beating() -> bool:
    if settings.REDIS_URL:
        return bool(announcements.redis_client().exists(KEY))
    return time.monotonic() < _until
