"""Making and following a call without holding a thread or a database connection."""

import asyncio
from contextlib import suppress
from uuid import UUID

from studio.calls import admission, endings
from studio.calls.grouping import Grouper
from studio.calls.models import Call, Status

# Longest wait for a call that needs no approval, when the caller sets none.
DEFAULT_SECONDS = 120
LOOK_ANYWAY_SECONDS = 15  # In case an announcement was lost.


async def make(judged: Call, seconds: float | None) -> Call:
    """Save the call and wait for it. Without `seconds`, wait only while no person is needed."""
    with endings.watch(judged.pk) as hint:
        call = await admission.submit(judged)
        if call.pk == judged.pk:
            return await _wait(call, hint, seconds)
    return await follow(call.pk, seconds)  # A retry of an earlier call.


async def follow(call_id: UUID, seconds: float | None) -> Call:
    """The call as soon as it has ended, or as it is when the time is up."""
    with endings.watch(call_id) as hint:
        return await _wait(await _reread(call_id), hint, seconds)


async def _wait(call: Call, hint: asyncio.Event, seconds: float | None) -> Call:
    now = asyncio.get_running_loop().time
    deadline = now() + (DEFAULT_SECONDS if seconds is None else seconds)
    while not call.ended and not endings.stopping and (left := deadline - now()) > 0:
        if seconds is None and call.status == Status.WAITING:
            break
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left, LOOK_ANYWAY_SECONDS)):
                await hint.wait()
        hint.clear()
        call = await _reread(call.pk)
    return call


def _read(call_ids: list[UUID]) -> list[Call]:
    rows = Call.objects.select_related("approval").defer(
        "arguments_json", "approval__arguments_json"
    )
    found = rows.in_bulk(call_ids)
    return [found[pk] for pk in call_ids]


_reread = Grouper(_read)
