"""Doing database work in groups, so that calls which arrive together share a commit."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from connectors.lib import loop
from connectors.lib.database import is_outage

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
    ) -> None:
        self._work, self._largest, self._bulky = work, largest, bulky
        self._queue: list[tuple[Item, asyncio.Future[Answer]]] = []
        self._task: asyncio.Task[None] | None = None

    def __call__(self, item: Item) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._queue.append((item, answer))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._queue:
            group, self._queue = self._queue[: self._largest], self._queue[self._largest :]
            await self._run(group)

    async def _run(self, group: list[tuple[Item, asyncio.Future[Answer]]]) -> None:
        try:
            answers = await loop.in_thread(
                self._work, [item for item, _ in group], bulky=self._bulky
            )
        except Exception as error:
            # One bad item must not fail the others. But a database that is away fails them all.
            if len(group) > 1 and not is_outage(error):
                for member in group:
                    await self._run([member])
                return
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
            return
        self._queue[:0] = group[len(answers) :]
        for (_, future), answer in zip(group, answers, strict=False):
            if not future.done():
                future.set_result(answer)
