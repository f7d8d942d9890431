"""Making and following a call without holding a thread or a database connection."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import DatabaseError, InterfaceError

from connectors.kinds.invocation import Progress
from connectors.lib import loop, sql
from connectors.lib.grouping import Grouper
from studio.calls import admission, spans
from studio.calls.messaging import announcements, holds
from studio.calls.messaging.announcements import Watcher
from studio.calls.models import Call, Status
from studio.refusal import Refusal

LOOK_ANYWAY_SECONDS = 10


@dataclass(frozen=True)
class Patience:
    """A wait always ends when the call has, or when the time is up."""

    seconds: float
    for_people: bool = True  # Go on waiting while the call needs a decision.
    for_detached: bool = False  # Wait for the outcome even of a webhook that is set not to.
    on_progress: Progress | None = None

    def is_satisfied(self, call: Call) -> bool:
        if call.status == Status.WAITING:
            return not self.for_people
        return call.ended or (call.handed_off and not self.for_detached)


async def make(judged: Call, traceparent: object, patience: Patience) -> Call:
    """Save the call and wait for it. Raises a Refusal that leaves no record."""
    with spans.of_request(judged, traceparent):
        call = await _make(judged, patience)
        spans.note(call.status, call.error_code)
        return call


async def _make(judged: Call, patience: Patience) -> Call:
    with announcements.watch(judged.pk) as watcher:
        call = await _admit(judged)
        if call.pk == judged.pk:
            return await _wait(call, watcher, patience)
    return await follow(call.pk, patience)  # It was a repeat of this one.


async def _admit(judged: Call) -> Call:
    judged.holds_elsewhere = None
    while True:
        saving = admission.admit_together(judged)
        if judged.hold:
            judged.hold.saving = saving
        answer = await asyncio.shield(saving)
        if isinstance(answer, Refusal):
            raise answer
        if isinstance(answer, Call):
            return answer
        judged.holds_elsewhere = await holds.states_elsewhere(answer.hold_ids)


async def follow(call_id: UUID, patience: Patience) -> Call:
    with announcements.watch(call_id) as watcher:
        return await _wait(await _reread(call_id), watcher, patience)


async def _wait(call: Call, watcher: Watcher, patience: Patience) -> Call:
    now = asyncio.get_running_loop().time
    deadline = now() + patience.seconds
    while not (patience.is_satisfied(call) or announcements.stopping or now() >= deadline):
        watcher.status = call.status
        try:
            async with asyncio.timeout_at(deadline):
                await watcher.woken.wait()
        except TimeoutError:
            watcher.changed = True
        watcher.woken.clear()
        while watcher.progress and patience.on_progress:
            patience.on_progress(watcher.progress.popleft())
        if ending := watcher.ending:
            call.take(ending | {"ended_at": datetime.fromisoformat(ending["ended_at"])})
        elif watcher.changed:
            watcher.changed = False
            call = await _reread(call.pk)
    return call


async def make_up_for_lost_announcements() -> None:
    """Runs on the web server's loop. One light look for everyone, however many are waiting."""
    while True:
        await asyncio.sleep(LOOK_ANYWAY_SECONDS)
        if seen := announcements.statuses_seen():
            with suppress(DatabaseError, InterfaceError):
                announcements.wake(await loop.in_thread(_moved_on, seen))


def _moved_on(seen: list[tuple[str, str]]) -> list[str]:
    moved = []
    for first in range(0, len(seen), 1000):
        some = seen[first : first + 1000]
        now = Call.objects.filter(pk__in=[pk for pk, _ in some]).values_list("pk", "status")
        unmoved = {(pk.hex, status) for pk, status in now}
        moved += [pk for pk, status in some if (pk, status) not in unmoved]
    return moved


def _read(call_ids: list[UUID]) -> list[Call]:
    calls = sql.select(Call, "id", set(call_ids), without=("arguments_json",))
    sql.attach(calls, "approval", without=("arguments_json",))
    found = {call.pk: call for call in calls}
    return [found[pk] for pk in call_ids]


_reread = Grouper(_read)
