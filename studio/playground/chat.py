"""The chat loop. Its state is in rows, so a call that waits for approval holds no worker.

A model's turn goes queued → writing → calling → done. When its calls end, the next is queued.
"""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from connectors.failures import Failure
from connectors.guides import language_model
from connectors.guides.language_model import Reply
from connectors.lib import config_cache, loop
from studio.agents import actions as agents
from studio.agents import callers
from studio.agents.callers import Caller
from studio.api import formats
from studio.calls import actions, admission, gate
from studio.calls.models import OPEN, Call, Run
from studio.celery import app
from studio.playground import prompt
from studio.playground.models import Turn
from studio.refusal import Refusal

MAX_CALLS_AT_ONCE = 20
State = Turn.State


def caller_of(run: Run) -> Caller:
    assert run.person
    key = agents.playground_key(run.agent, run.person)
    return callers.recall(config_cache.current(), key.pk)


@transaction.atomic
def say(run: Run, text: str) -> None:
    Run.objects.select_for_update(no_key=True).get(pk=run.pk)
    if run.turns.filter(state__in=Turn.OPEN).exists():
        raise Refusal("busy", "Wait for the answer, or press Stop.")
    Turn.objects.create(
        run=run, is_model=False, state=State.DONE, text=text, ended_at=timezone.now()
    )
    _queue_model(run)


def call_by_hand(run: Run, name: str, arguments: dict[str, Any]) -> Call:
    [answer] = admission.admit([gate.judge(caller_of(run), name, arguments, run=run)])
    if isinstance(answer, Refusal):
        raise answer
    assert isinstance(answer, Call)  # Only a request over MCP has to ask other processes first.
    return answer


@transaction.atomic
def stop(run: Run) -> None:
    for turn in run.turns.filter(state__in=Turn.OPEN).select_for_update():
        _abandon(turn, "Stopped.")


@transaction.atomic
def carry_on(turn: Turn) -> None:
    """If the turn's calls have all ended, give the model their results."""
    if Call.objects.filter(pk__in=turn.call_ids, status__in=OPEN).exists():
        return
    if Turn.objects.filter(pk=turn.pk, state=State.CALLING).update(state=State.DONE):
        _queue_model(turn.run)


def send_to_worker(turn: Turn) -> None:
    transaction.on_commit(
        lambda: app.send_task("studio.playground.tasks.ask_model", [str(turn.pk)]), robust=True
    )


def ask_model(turn: Turn) -> None:
    try:
        messages, tools = prompt.build(caller_of(turn.run), turn.run)
    except Refusal as refusal:
        fail(turn, refusal.message)
    else:
        loop.spawn(_write(turn, messages, tools))


def fail(turn: Turn, why: str) -> None:
    Turn.objects.filter(pk=turn.pk, state__in=Turn.OPEN).update(
        state=State.FAILED, error=why, ended_at=timezone.now()
    )


def _abandon(turn: Turn, why: str) -> None:
    fail(turn, why)
    for call_id in turn.call_ids:
        actions.cancel(UUID(call_id))


def _queue_model(run: Run) -> None:
    turn = Turn.objects.create(run=run, is_model=True, state=State.QUEUED)
    asked_at = run.turns.filter(is_model=False).latest("created_at").created_at
    limit = settings.STUDIO_MAX_MODEL_TURNS
    if run.turns.filter(is_model=True, created_at__gte=asked_at).count() > limit:
        fail(turn, f"The model gave no answer in {limit} turns. Send a message to let it go on.")
    else:
        send_to_worker(turn)


async def _write(turn: Turn, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> None:
    async def show(text: str) -> None:
        if not await loop.in_thread(lambda: _writing(turn).update(text=text)):
            raise Failure("stopped", "Stopped.")

    try:
        reply = await language_model.ask(messages, show, **({"tools": tools} if tools else {}))
        await loop.in_thread(_act_on, turn, reply)
    except (Failure, Refusal) as error:
        await loop.in_thread(fail, turn, error.message)


@transaction.atomic
def _act_on(turn: Turn, reply: Reply) -> None:
    if not _writing(turn).update(text=reply.text, ended_at=timezone.now()):
        return
    if len(reply.requests) > MAX_CALLS_AT_ONCE:
        return fail(
            turn, f"The model asked for over {MAX_CALLS_AT_ONCE} calls at once, so none was made."
        )
    # A call that was cut off can look whole, such as one whose filter never came.
    if reply.is_cut or not (reply.requests or reply.text.strip()):
        return fail(
            turn,
            "The model ran out of room." if reply.is_cut else "The model gave an empty answer.",
        )
    caller = caller_of(turn.run)
    made = admission.admit(
        [_judge(caller, turn.run, **request) for request in reply.requests.values()]
    )
    turn.call_ids = [str(call.pk) for call in made if isinstance(call, Call)]
    _writing(turn).update(state=State.CALLING if made else State.DONE, call_ids=turn.call_ids)
    if refusal := next((answer for answer in made if isinstance(answer, Refusal)), None):
        _abandon(turn, refusal.message)


def _judge(caller: Caller, run: Run, name: str, arguments: str) -> Call:
    try:
        parsed = formats.read_json(arguments.encode(errors="backslashreplace") or b"{}")
    except Refusal:
        parsed = None
    call = gate.judge(
        caller, name, parsed if isinstance(parsed, dict) else {"unreadable": arguments}, run=run
    )
    if not isinstance(parsed, dict) and call.error_code != "unknown_tool":
        gate.refuse(call, Refusal("invalid_arguments", "The arguments must be one JSON object."))
    return call


def _writing(turn: Turn) -> Any:
    return Turn.objects.filter(pk=turn.pk, state=State.WRITING)
