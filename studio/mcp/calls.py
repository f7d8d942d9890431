"""`tools/call`, for clients that know about approvals and for those that do not.

One that declares tasks gets a task. Any other is held for a while, then told that the call is
still waiting. From then on, a retry joins that call instead of making a second one.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from mcp.shared import inbound

from approvals.models import Approval
from connectors import jsontext
from connectors.database import write_transaction
from connectors.invocation import Progress
from studio.agents.callers import Caller
from studio.api.handler import Later
from studio.calls import actions, gate, rows, search, waiting
from studio.calls.grouping import Grouper
from studio.calls.models import Call, Run
from studio.calls.waiting import Patience
from studio.mcp import answers, protocol, tasks
from studio.mcp.protocol import Request, RpcError
from studio.refusal import Refusal

Wait = Callable[[Patience], Coroutine[Any, Any, Call]]


def call_tool(caller: Caller, request: Request) -> HttpResponse:
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise protocol.invalid_params("A call needs a tool's name, and its arguments as an object.")
    with suppress(Refusal):  # The gate refuses it too, and records that.
        _check_parameter_headers(caller, request, name, arguments or {})
    name, arguments = search.unwrap(name, arguments or {})
    if name == answers.WAITER.name:
        return _wait_further(caller, request, arguments)

    run = _named_run(caller, request)
    call = gate.judge(caller, name, arguments, run=run)
    call.joins = gate.digest(caller.key.pk, run and run.pk, name, arguments)
    call.held_for = _request_digest(caller, request, request.id)
    call.wants_progress = _progress_token(request) is not None
    traceparent = request.meta.get("traceparent") or request.http.META.get("HTTP_TRACEPARENT")
    hold = Hold(request, partial(waiting.make, call, traceparent), call.held_for, call.joins)
    return Later(hold.respond)


def cancel_request(caller: Caller, notification: Request) -> None:
    """How the older revisions cancel. In the newer one, the client hangs up."""
    if digest := _request_digest(caller, notification, notification.params.get("requestId")):
        theirs = Approval.objects.waiting().filter(requester=caller.key.agent_id)
        for call in Call.objects.filter(approval__in=theirs, held_for=digest).only("pk"):
            actions.cancel(call.pk)


class Hold:
    """One request, kept open for its call."""

    def __init__(self, request: Request, wait: Wait, held_for: str, joins: str = "") -> None:
        self.request, self.wait, self.held_for, self.joins = request, wait, held_for, joins

    async def respond(self) -> HttpResponseBase:
        if _progress_token(self.request) is not None:
            headers = {"X-Accel-Buffering": "no"}
            return StreamingHttpResponse(self._events(), "text/event-stream", headers=headers)
        try:
            return self.request.answer(await self._result(None))
        except Refusal as refusal:
            return protocol.refused(refusal, self.request.id)
        except RpcError as error:
            return error.response(self.request.id)

    async def _events(self) -> AsyncIterator[bytes]:
        reports: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        result = asyncio.create_task(self._result(reports.put_nowait))
        result.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            while report := await reports.get():
                params = {"progressToken": _progress_token(self.request), **report}
                yield protocol.event(
                    {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
                )
            yield protocol.event(self.request.message(result.result()))
        except (Refusal, RpcError) as error:
            rpc = error if isinstance(error, RpcError) else protocol.error_for(error)
            yield protocol.event(rpc.message(self.request.id))
        finally:
            result.cancel()

    async def _result(self, on_progress: Progress | None) -> dict[str, Any]:
        patience = Patience(
            settings.STUDIO_HOLD_SECONDS,
            for_people=not self.request.declares_tasks,
            on_hang_up=self._hung_up,
            on_progress=on_progress,
            on_join=self._take_over,
        )
        call = await self.wait(patience)
        if call.error_code == "unknown_tool":
            raise protocol.invalid_params(call.error_message)
        if call.ended or call.handed_off:
            if call.joinable:  # Its outcome is now collected, so the same call again is a new one.
                await _update(call, joinable="")
        elif self.request.declares_tasks:
            return {"resultType": "task", **tasks.describe(call)}
        elif call.held_for or not call.joinable:
            await _update(call, held_for="", joinable=call.joinable or self.joins)
        result = answers.result_of(call, modern=self.request.modern)
        if not self.joins and not call.ended:
            result.pop("isError", None)  # The waiting tool did its own job.
        return result

    async def _hung_up(self, call: Call) -> None:
        if self.request.modern:  # That is how it cancels.
            await _cancel_together(call.pk)
        if not call.repeatable:  # If it goes on or has run, the client's retry must not repeat it.
            await _update(call, joinable=call.joinable or self.joins)

    async def _take_over(self, call: Call) -> None:
        if self.held_for:
            await _update(call, held_for=self.held_for)


def _update(call: Call, **columns: str) -> Awaitable[None]:
    return _update_together(({"id": call.pk}, columns))


def _update_all(changes: list[tuple[rows.Columns, rows.Columns]]) -> list[None]:
    with write_transaction():
        rows.update(Call, changes)
    return [None] * len(changes)


def _cancel_all(call_ids: list[UUID]) -> list[None]:
    for call_id in call_ids:
        with write_transaction():
            actions.cancel(call_id)
    return [None] * len(call_ids)


# Thousands of held requests can end at once, and must leave the other threads free.
_update_together, _cancel_together = Grouper(_update_all), Grouper(_cancel_all)


def _wait_further(caller: Caller, request: Request, arguments: dict[str, Any]) -> HttpResponse:
    try:
        call = actions.find_call(caller.key, UUID(str(arguments.get("id"))))
    except (ValueError, Refusal):
        return request.answer(answers.error("not_found", "This key has no call with that id."))
    held_for = _request_digest(caller, request, request.id)
    Call.objects.filter(pk=call.pk).update(held_for=held_for)
    return Later(Hold(request, partial(waiting.follow, call.pk), held_for).respond)


def _named_run(caller: Caller, request: Request) -> Run | None:
    if not (named := request.http.META.get("HTTP_STUDIO_RUN")):
        return None
    with suppress(ValueError, Refusal):
        return actions.find_run(caller.key, UUID(named))
    raise protocol.invalid_params("The Studio-Run header names no run of this key.")


def _check_parameter_headers(
    caller: Caller, request: Request, name: str, arguments: dict[str, Any]
) -> None:
    entry = caller.toolset.entries.get(name)
    if (
        request.modern
        and entry
        and entry.usable
        and inbound.X_MCP_HEADER_KEY in entry.tool.schema.text
    ):
        schema, plain = entry.tool.definition["inputSchema"], json.loads(jsontext.dumps(arguments))
        protocol.check(inbound.validate_mcp_param_headers(schema, plain, request.http.headers))


def _request_digest(caller: Caller, request: Request, request_id: Any) -> str:
    if request.modern:
        return ""
    return gate.digest(caller.key.pk, request.http.META.get("HTTP_MCP_SESSION_ID"), request_id)


def _progress_token(request: Request) -> str | int | None:
    token = request.meta.get("progressToken")
    takes_events = "text/event-stream" in request.http.META.get("HTTP_ACCEPT", "")
    return token if takes_events and type(token) in (str, int) else None
