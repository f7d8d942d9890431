"""Telling waiting callers that a call has ended, in-process or through Redis.

An announcement is only a hint to look. The row has the truth.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from uuid import UUID

from django.conf import settings
from django.db import transaction

if TYPE_CHECKING:
    from redis import Redis

logger = logging.getLogger(__name__)

CHANNEL = "studio.calls.ended"

_watchers: dict[str, set[asyncio.Event]] = {}
_loop: asyncio.AbstractEventLoop | None = None
stopping = False


def announce_after_commit(call_ids: Iterable[UUID]) -> None:
    ids = [pk.hex for pk in call_ids]

    def announce() -> None:
        if settings.REDIS_URL:
            _redis().publish(CHANNEL, " ".join(ids))
        elif _loop and not _loop.is_closed():
            _loop.call_soon_threadsafe(_wake, ids)

    if ids:
        transaction.on_commit(announce, robust=True)


@contextmanager
def watch(call_id: UUID) -> Iterator[asyncio.Event]:
    """Start before reading or saving the row, so that no ending falls in between."""
    hint = asyncio.Event()
    _watchers.setdefault(call_id.hex, set()).add(hint)
    try:
        yield hint
    finally:
        _watchers[call_id.hex].remove(hint)
        if not _watchers[call_id.hex]:
            del _watchers[call_id.hex]


async def listen() -> None:
    """Runs on the web server's loop for as long as it serves."""
    global _loop
    _loop = asyncio.get_running_loop()
    if not settings.REDIS_URL:
        return
    import redis.asyncio

    while True:
        try:
            client = redis.asyncio.from_url(
                settings.REDIS_URL, socket_timeout=None, socket_keepalive=True
            )
            async with client, client.pubsub() as subscription:
                await subscription.subscribe(CHANNEL)
                async for message in subscription.listen():
                    is_hint = message["type"] == "message"
                    # On subscribing, everyone looks: hints may have been missed until now.
                    _wake(message["data"].decode().split() if is_hint else list(_watchers))
        except (redis.RedisError, OSError) as error:
            logger.warning("Redis is not answering (%s). Trying again.", type(error).__name__)
            await asyncio.sleep(1)


def release_all() -> None:
    """On shutdown, callers get their calls as they are, and can ask again."""
    global stopping
    stopping = True
    _wake(list(_watchers))


def _wake(ids: list[str]) -> None:
    for call_id in ids:
        for hint in _watchers.get(call_id, ()):
            hint.set()


@cache
def _redis() -> "Redis":
    import redis  # The embedded mode is 20 MB smaller without it.

    return redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2)
