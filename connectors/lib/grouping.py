"""Doing database work in groups, so that calls which arrive together share a commit."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from typing import Generic, TypeVar

from connectors.lib import loop
from connectors.lib.database import is_outage, turn_to_write

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LARGEST_GROUP = 200


class Grouper(Generic[Item, Answer]):
    """Runs `work` in a thread on whatever has queued up since it last ran. There is no timer.

    `work` answers the items in order, and must change nothing if it raises. If it stops early, the
    rest are first in the next group.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], list[Answer]],
        *,
        largest: int = LARGEST_GROUP,
        bulky: bool = False,
        writes: bool = False,
    ) -> None:
        self._work, self._largest, self._bulky = work, largest, bulky
        self._turn = turn_to_write if writes else nullcontext
        self._queue: deque[tuple[Item, asyncio.Future[Answer]]] = deque()
        self._task: asyncio.Task[None] | None = None

    def __call__(self, item: Item) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._queue.append((item, answer))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._queue:
            await self._run([self._queue.popleft()], self._largest)

    async def _run(self, group: list[tuple[Item, asyncio.Future[Answer]]], largest: int) -> None:
        def fill_and_work() -> list[Answer]:
            with self._turn():
                # Only now, so that what came during the wait for a thread or a turn goes along.
                while self._queue and len(group) < largest:
                    group.append(self._queue.popleft())
                return self._work([item for item, _ in group])

        try:
            answers = await loop.in_thread(fill_and_work, bulky=self._bulky)
        except Exception as error:
            # One bad item must not fail the others. But a database that is away fails them all.
            if len(group) > 1 and not is_outage(error):
                for member in group:
                    await self._run([member], 1)
                return
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
            return
        self._queue.extendleft(reversed(group[len(answers) :]))
        for (_, future), answer in zip(group, answers, strict=False):
            if not future.done():
                future.set_result(answer)
