"""Keeping connections open to the servers that were used last. They carry no cookies."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID

from connectors.targets.target import Target
from connectors.targets.transport import SignedTransport

MOST_KEPT_OPEN = 1024
Route = tuple[Target, UUID | None]
_transports: dict[Route, SignedTransport] = {}  # The one that was used last is last.
_in_use: Counter[SignedTransport] = Counter()


@asynccontextmanager
async def borrow(target: Target, connection_id: UUID | None) -> AsyncIterator[SignedTransport]:
    route = (target, connection_id)
    transport = _transports.pop(route, None) or SignedTransport(*route)
    _transports[route] = transport
    _in_use[transport] += 1
    try:
        if len(_transports) > MOST_KEPT_OPEN:
            await _close_oldest()
        yield transport
    finally:
        _in_use[transport] -= 1
        if not _in_use[transport]:
            del _in_use[transport]


async def _close_oldest() -> None:
    idle = (route for route, transport in _transports.items() if transport not in _in_use)
    if oldest := next(idle, None):
        await _transports.pop(oldest).aclose()


async def close_all() -> None:
    while _transports:
        await _transports.popitem()[1].aclose()
