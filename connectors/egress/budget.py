"""How many bytes of large answers a process holds at once. The rest wait their turn.

An answer is counted twice: while it arrives, and from when it is parsed, which makes it many times
larger, until it is stored. So a server that sends slowly holds up no other's parsing.
Used only on the event loop.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from django.conf import settings

LARGE = 2**18  # Anything smaller never waits.
BEGINNING = 2**21  # An answer claims this much first, because most of unknown size are smaller.
REMIND_SECONDS = 5


@dataclass(eq=False)
class Claim:
    owner: Hashable
    size: int
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Budget:
    """Owners take turns, and one's second claim must leave half of the budget to the others."""

    def __init__(self, largest_answers: int) -> None:
        self._largest_answers = largest_answers
        self._waiting: list[Claim] = []
        self._used: Counter[Hashable] = Counter()

    def ask(self, claim: Claim) -> None:
        self._waiting.append(claim)
        self._grant()

    def give_back(self, claim: Claim) -> None:
        if claim.granted.done():
            self._used -= Counter({claim.owner: claim.size})
        else:
            self._waiting.remove(claim)
        # Its other claims go to the back, so that one owner's queue is not everyone's.
        self._waiting.sort(key=lambda waiting: waiting.owner == claim.owner)
        self._grant()

    def _grant(self) -> None:
        total = self._largest_answers * settings.STUDIO_MAX_RESULT_BYTES
        for claim in list(self._waiting):
            if self._used[claim.owner] and self._used[claim.owner] + claim.size > total / 2:
                continue
            if self._used and self._used.total() + claim.size > total:
                return
            self._waiting.remove(claim)
            self._used[claim.owner] += claim.size
            claim.granted.set_result(None)


beginning, arriving, parsed = Budget(2), Budget(4), Budget(1)
IN_ORDER = [beginning, arriving, parsed]  # A call never waits for one while it holds a later one.


class Share:
    """What one call holds of the budgets. `remind` is called now and then while it waits."""

    def __init__(
        self, owner: Hashable, remind: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self.owner, self._remind = owner, remind
        self.limit: asyncio.Timeout | None = None
        self.is_over = False  # A task that the call started can outlive it.
        self._claims: dict[Budget, Claim] = {}

    async def take(self, budget: Budget, size: int) -> None:
        claim = self._claims[budget] = Claim(self.owner, size)
        budget.ask(claim)
        with self._clock_stopped():
            while not claim.granted.done():
                if self._remind:
                    await self._remind()
                await asyncio.wait([claim.granted], timeout=REMIND_SECONDS)

    def give_back(self, *budgets: Budget) -> None:
        for budget in budgets or list(self._claims):
            if claim := self._claims.pop(budget, None):
                budget.give_back(claim)

    def pass_to(self, other: "Share") -> None:
        if self._claims:
            other.give_back()
            other._claims, self._claims = self._claims, {}

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """Waiting for Studio is not the server's time."""
        limit, now = self.limit, asyncio.get_running_loop().time
        if limit is None or limit.expired() or (deadline := limit.when()) is None:
            yield
            return
        left = deadline - now()
        limit.reschedule(None)
        try:
            yield
        finally:
            limit.reschedule(now() + left)


current: ContextVar[Share | None] = ContextVar("share", default=None)


@contextmanager
def using(share: Share) -> Iterator[None]:
    token = current.set(share)
    try:
        yield
    finally:
        current.reset(token)
        share.is_over = True
        share.give_back()


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but it does not count the wait for a budget."""
    share = current.get() or Share(None)
    async with asyncio.timeout(seconds) as share.limit:
        try:
            yield
        finally:
            share.limit = None


async def take(budget: Budget, size: int) -> None:
    """In place of what the call held for an earlier answer, so that it cannot wait for itself."""
    if size > LARGE and (share := current.get()) and not share.is_over:
        share.give_back(*IN_ORDER[IN_ORDER.index(budget) :])
        await share.take(budget, size)
        if budget is arriving:
            share.give_back(beginning)


def give_back() -> None:
    if share := current.get():
        share.give_back()
