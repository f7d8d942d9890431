"""The MCP tasks extension. A task is a call, and has the call's id."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import mcp_types
from django.http import HttpResponse

from studio.agents.callers import Caller
from studio.calls import actions
from studio.calls.models import Call, Status
from studio.calls.repeats import collecting
from studio.mcp import answers, protocol
from studio.mcp.protocol import Request, RpcError
from studio.refusal import Refusal


def describe(call: Call) -> dict[str, Any]:
    decided_at = call.approval.decided_at if call.approval else None
    task = {
        "taskId": str(call.pk),
        "createdAt": call.created_at.isoformat(),
        "lastUpdatedAt": (call.ended_at or decided_at or call.created_at).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": 1000,
    }
    if call.status == Status.CANCELLED:
        return task | {"status": "cancelled"}
    if call.ended or call.handed_off:
        # "failed" is for protocol errors. A denial or a failure is a result for the model to read.
        result = {"resultType": "complete", **answers.result_of(call, modern=True)}
        return task | {"status": "completed", "result": result}
    return task | {"status": "working", "statusMessage": answers.state_of(call)}


def get(caller: Caller, request: Request) -> HttpResponse:
    collecting.note_fetched(call := _find(caller, request))
    return request.answer(describe(call))


def update(caller: Caller, request: Request) -> HttpResponse:
    """Our tasks never ask the client for input. Above all, it cannot approve one."""
    _find(caller, request)
    return request.answer({})


def cancel(caller: Caller, request: Request) -> HttpResponse:
    actions.cancel(_find(caller, request).pk)
    return request.answer({})


def _find(caller: Caller, request: Request) -> Call:
    if not request.declares_tasks:
        needed: dict[str, Any] = {"requiredCapabilities": {"extensions": {protocol.TASKS: {}}}}
        message = "This method needs the tasks extension."
        raise RpcError(mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY, message, needed)
    with suppress(ValueError, Refusal):
        return actions.find_call(caller.key, UUID(str(request.params.get("taskId"))))
    raise protocol.invalid_params("This key has no task with that id.")
