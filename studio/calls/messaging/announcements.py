"""Telling waiting callers about their calls, in-process or through Redis.

An announcement is a hint to look at the row, which has the truth; or how the call has ended, which
spares that look; or a report of progress, which is not stored.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.conf import settings
from django.db import transaction

from connectors.lib import jsontext

if TYPE_CHECKING:
    from redis import Redis

logger = logging.getLogger(__name__)

CHANNEL = "studio.calls"
# A call's id in hex, and the news: empty, or its `progress`, or the columns of its `ending`.
Announcement = tuple[str, dict[str, Any]]


@dataclass(eq=False)
class Watcher:
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    changed: bool = False
    ending: dict[str, Any] | None = None
    status: str = ""  # The call's, when it was last read.
    progress: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=100))


_watchers: dict[str, set[Watcher]] = {}
_loop: asyncio.AbstractEventLoop | None = None
stopping = False


def after_commit(call_ids: Iterable[UUID]) -> None:
    hints: list[Announcement]
    if hints := [(pk.hex, {}) for pk in call_ids]:
        transaction.on_commit(lambda: publish(hints), robust=True)


def publish(announcements: Iterable[Announcement]) -> None:
    if settings.REDIS_URL:
        redis_client().publish(CHANNEL, jsontext.dumps(announcements))
    elif _loop and not _loop.is_closed():
        _loop.call_soon_threadsafe(_deliver, announcements)


@contextmanager
def watch(call_id: UUID) -> Iterator[Watcher]:
    """Start before reading or saving the row, so that no change falls in between."""
    watcher, key = Watcher(), call_id.hex
    _watchers.setdefault(key, set()).add(watcher)
    try:
        yield watcher
    finally:
        _watchers[key].remove(watcher)
        if not _watchers[key]:
            del _watchers[key]


async def listen(also: dict[str, Callable[[Any], None]]) -> None:
    """Runs on the web server's loop for as long as it serves. `also` reads other channels."""
    global _loop
    _loop = asyncio.get_running_loop()
    if not settings.REDIS_URL:
        return
    import redis.asyncio

    readers = also | {CHANNEL: _deliver}
    while True:
        try:
            client = redis.asyncio.from_url(
                settings.REDIS_URL, socket_timeout=None, socket_keepalive=True
            )
            async with client, client.pubsub() as subscription:
                await subscription.subscribe(*readers)
                async for message in subscription.listen():
                    if message["type"] == "message":
                        readers[message["channel"].decode()](jsontext.loads(message["data"]))
                    else:  # Subscribed. Hints may have been missed until now.
                        wake(_watchers)
        except (redis.RedisError, OSError) as error:
            logger.warning("Redis is not answering (%s). Trying again.", type(error).__name__)
            await asyncio.sleep(1)


def release_all() -> None:
    """On shutdown, callers get their calls as they are, and can ask again."""
    global stopping
    stopping = True
    wake(_watchers)


def statuses_seen() -> list[tuple[str, str]]:
    return [(pk, w.status) for pk, watchers in _watchers.items() for w in watchers if w.status]


def wake(call_ids: Iterable[str]) -> None:
    _deliver([(call_id, {}) for call_id in call_ids])


def _deliver(announcements: Iterable[Announcement]) -> None:
    for call_id, news in announcements:
        for watcher in _watchers.get(call_id, ()):
            if "progress" in news:
                watcher.progress.append(news["progress"])
            elif "ending" in news:
                watcher.ending = news["ending"]
            else:
                watcher.changed = True
            watcher.woken.set()


@cache
def redis_client() -> "Redis":
    import redis  # The embedded mode is 20 MB smaller without it.

    return redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2)
