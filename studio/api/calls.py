"""The views authenticate and gate. Saving and waiting happen later, off the view's thread."""

from functools import partial
from uuid import UUID

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from connectors.lib import loop
from studio.api import errors
from studio.api.base import AgentView
from studio.api.handler import Later
from studio.api.serializers import CallSerializer, NewCallSerializer, WaitQuery
from studio.calls import actions, gate, waiting
from studio.calls.models import Call, Status
from studio.calls.repeats import collecting
from studio.calls.waiting import Patience

DEFAULT_WAIT_SECONDS = 120
ANSWERS = {200: CallSerializer, 202: CallSerializer}
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", location="header", description="A retry returns the first call."
)
# Made once: building a serializer's fields costs more than the rest of the view.
_new_call, _call = NewCallSerializer(), CallSerializer()


class Calls(AgentView):
    @extend_schema(
        operation_id="make_call",
        request=NewCallSerializer,
        parameters=[IDEMPOTENCY_KEY],
        responses=ANSWERS,
    )
    def post(self, request: Request) -> HttpResponse:
        """Call a tool: 200 if the call has ended, 202 if not, 4xx if the gate refuses it.

        Without `wait`, this waits for a call that needs no approval, and returns at once for
        one that does.
        """
        asked = _new_call.run_validation(request.data)
        call = gate.judge(
            self.caller,
            asked["tool"],
            asked.get("arguments") or {},
            run=actions.find_run(self.caller.key, asked["run"]) if asked.get("run") else None,
            idempotency_key=request.META.get("HTTP_IDEMPOTENCY_KEY", ""),
        )
        traceparent = request.META.get("HTTP_TRACEPARENT")
        return Later(partial(_make, call, traceparent, asked.get("wait")))


class CallDetail(AgentView):
    @extend_schema(operation_id="get_call", parameters=[WaitQuery], responses=ANSWERS)
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """The call, as soon as it has ended (200) or the time is up (202)."""
        seconds = WaitQuery().run_validation(request.query_params)["wait"]
        call = actions.find_call(self.caller.key, id)
        collecting.note_fetched(call)
        return Later(partial(_follow, id, seconds)) if seconds and not call.ended else _answer(call)


class Cancel(AgentView):
    @extend_schema(operation_id="cancel_call", request=None, responses=ANSWERS)
    def post(self, request: Request, id: UUID) -> HttpResponse:
        """Withdraw a call that has not been sent. Any other is returned as it is."""
        actions.cancel(actions.find_call(self.caller.key, id).pk)
        return _answer(actions.find_call(self.caller.key, id))


async def _make(judged: Call, traceparent: str | None, seconds: float | None) -> HttpResponse:
    patience = (
        Patience(DEFAULT_WAIT_SECONDS, for_people=False) if seconds is None else Patience(seconds)
    )
    call = await waiting.make(judged, traceparent, patience)
    if call.status == Status.REFUSED and not call.approval_id:
        return errors.refusing(_answer(call), call.error_code)
    return _answer(call)


async def _follow(call_id: UUID, seconds: float) -> HttpResponse:
    call = await waiting.follow(call_id, Patience(seconds, for_detached=True))
    await loop.in_thread(collecting.note_fetched, call)
    return _answer(call)


def _answer(call: Call) -> HttpResponse:
    return errors.json_response(_call.to_representation(call), 200 if call.ended else 202)
