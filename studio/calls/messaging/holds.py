"""Whether an MCP client is still waiting for a call.

Only the web process that has the client's request can know, so it is asked. A process that is
not listening has died, and its clients are no longer waiting. A row could not say that in time.
"""

import asyncio
import itertools
from collections import defaultdict
from enum import StrEnum
from typing import Any

from django.conf import settings

from connectors.lib import jsontext, process
from connectors.lib.grouping import Grouper
from studio.calls.messaging import announcements

ANSWER_SECONDS = 2


class State(StrEnum):
    WAITING = "waiting"
    ANSWERED = "answered"  # The client has the outcome, and that is about to be recorded.
    LAPSED = "lapsed"  # The client is not getting the outcome, and that is about to be recorded.
    OVER = "over"  # The request ended without the outcome.
    UNKNOWN = "unknown"  # Its process did not say in time.


_numbers = itertools.count()
_states: dict[str, State] = {}
_questions: dict[int, asyncio.Future[dict[str, State]]] = {}


class Hold:
    """One request that is kept open for a call."""

    def __init__(self, request_digest: str) -> None:
        self.id = f"{process.ID}.{next(_numbers)}"
        self.request_digest = request_digest  # By which the client can cancel it.
        self.saving: asyncio.Future[Any] | None = None  # Admission's answer for its call.

    @property
    def state(self) -> State:
        return _states.get(self.id, State.OVER)

    @state.setter
    def state(self, state: State) -> None:
        if state == State.OVER:
            _states.pop(self.id, None)
        else:
            _states[self.id] = state


def state_here(hold_id: str) -> State | None:
    """None if another process has to be asked. Without Redis there is no other."""
    if hold_id and settings.REDIS_URL and not hold_id.startswith(process.ID):
        return None
    return _states.get(hold_id, State.OVER)


async def states_elsewhere(hold_ids: set[str]) -> dict[str, State]:
    by_process = defaultdict(list)
    for hold_id in hold_ids:
        by_process[hold_id.partition(".")[0]].append(hold_id)
    states = dict.fromkeys(hold_ids, State.OVER)
    for answer in await asyncio.gather(*itertools.starmap(_ask, by_process.items())):
        states |= answer
    return states


def channel(process_id: str) -> str:
    return f"studio.holds.{process_id}"


def receive(message: dict[str, Any]) -> None:
    """A question from another web process, or its answer to one of ours."""
    if "holds" in message:
        states = {pk: _states[pk] for pk in message["holds"] if pk in _states}
        _send_together((message["from"], {"number": message["number"], "states": states}))
    elif (question := _questions.get(message["number"])) and not question.done():
        question.set_result({pk: State(state) for pk, state in message["states"].items()})


async def _ask(process_id: str, hold_ids: list[str]) -> dict[str, State]:
    number = next(_numbers)
    answer = _questions[number] = asyncio.get_running_loop().create_future()
    question = {"from": process.ID, "number": number, "holds": hold_ids}
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await answer if await _send_together((process_id, question)) else {}
    except TimeoutError:
        return dict.fromkeys(hold_ids, State.UNKNOWN)
    finally:
        del _questions[number]


def _send(messages: list[tuple[str, dict[str, Any]]]) -> list[bool]:
    """Says of each whether its process may have been listening."""
    from redis import RedisError

    pipeline = announcements.redis_client().pipeline(transaction=False)
    for process_id, message in messages:
        pipeline.publish(channel(process_id), jsontext.dumps(message))
    try:
        return [bool(listeners) for listeners in pipeline.execute()]
    except RedisError:
        return [True] * len(messages)


_send_together = Grouper(_send)
