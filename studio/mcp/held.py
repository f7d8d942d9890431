"""A `tools/call` request that is kept open for its call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import StreamingHttpResponse
from django.http.response import HttpResponseBase

from connectors.kinds.invocation import Progress
from connectors.lib import loop
from studio.calls import waiting
from studio.calls.messaging.holds import Hold, State
from studio.calls.models import Call
from studio.calls.repeats import collecting
from studio.calls.waiting import Patience
from studio.mcp import answers, protocol, tasks
from studio.mcp.protocol import Request, RpcError
from studio.refusal import Refusal


class HeldRequest:
    def __init__(self, request: Request, hold: Hold, asked: Call) -> None:
        """`asked` is a new call, or a saved one that the client named to the waiting tool."""
        self.request, self.hold, self.asked = request, hold, asked
        self.is_new = asked.hold is hold
        self.has_outcome = False  # Or a task, by which the client will fetch it.

    async def respond(self) -> HttpResponseBase:
        self.hold.state = State.WAITING
        if self.request.progress_token is not None:
            headers = {"X-Accel-Buffering": "no"}
            return StreamingHttpResponse(self._events(), "text/event-stream", headers=headers)
        try:
            return self.request.answer(await self._result(None))
        except Refusal as refusal:
            return protocol.refused(refusal, self.request.id)
        except RpcError as error:
            return error.response(self.request.id)

    async def end(self, was_sent: bool) -> None:
        """Record whether the client got the outcome, which decides what a repeat means."""
        has_collected = was_sent and self.has_outcome
        self.hold.state = State.ANSWERED if has_collected else State.LAPSED
        try:
            if (call_id := await self._call_id()) is None:
                return
            if not has_collected:
                # Hanging up is how the newer revision cancels.
                withdraw = self.request.modern and not was_sent
                await collecting.let_go(self.hold, call_id, withdraw=withdraw)
            elif not self._is_new_read(call_id):
                await collecting.collect(self.hold, call_id)
        finally:
            self.hold.state = State.OVER

    async def _events(self) -> AsyncIterator[bytes]:
        reports: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        result = asyncio.create_task(self._result(reports.put_nowait))
        result.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            while report := await reports.get():
                params = {"progressToken": self.request.progress_token, **report}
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
        call = await self._wait(on_progress)
        if call.error_code == "unknown_tool":
            raise protocol.invalid_params(call.error_message)
        is_settled = call.ended or call.handed_off
        if is_settled or not self.request.declares_tasks:
            result = answers.result_of(call, modern=self.request.modern)
        else:
            result = {"resultType": "task", **tasks.describe(call)}
        self.has_outcome = is_settled or self.request.declares_tasks
        if not self.has_outcome:  # Now, because the client may repeat it as soon as it hears.
            if self._is_new_read(call.pk):
                await loop.in_thread(collecting.keep_for_repeat, self.asked)
            self.hold.state = State.LAPSED
        if call.pk != self.asked.pk:
            answers.mark_as_joined(result, call)
        if not self.is_new and not call.ended:
            result.pop("isError", None)  # The waiting tool did its own job.
        return result

    async def _wait(self, on_progress: Progress | None) -> Call:
        request = self.request
        patience = Patience(
            settings.STUDIO_HOLD_SECONDS,
            for_people=not request.declares_tasks,
            on_progress=on_progress,
        )
        if not self.is_new:
            return await waiting.follow(self.asked.pk, patience)
        traceparent = request.meta.get("traceparent") or request.http.META.get("HTTP_TRACEPARENT")
        return await waiting.make(self.asked, traceparent, patience)

    async def _call_id(self) -> UUID | None:
        """Of the call that was made or joined, which a client that hangs up does not wait for."""
        if not self.is_new:
            return self.asked.pk
        with suppress(Exception):  # Whoever waited for it has reported that.
            if self.hold.saving and isinstance(saved := await self.hold.saving, Call):
                return saved.pk
        return None

    def _is_new_read(self, call_id: UUID) -> bool:
        """Admission keeps no record of those being uncollected."""
        return self.is_new and self.asked.repeatable and call_id == self.asked.pk
