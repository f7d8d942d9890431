"""`tools/call`, for clients that know about approvals and for those that do not.

One that declares tasks gets a task. Any other is held for a while, then told that the call is
still waiting. `joining` says when a repeat joins that call instead of making another.
"""

import json
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from mcp.shared import inbound

from connectors.lib import jsontext
from studio.agents.callers import Caller
from studio.api.handler import Later
from studio.calls import actions, gate
from studio.calls.builtins import search
from studio.calls.messaging.holds import Hold
from studio.calls.models import Run
from studio.calls.repeats import collecting
from studio.mcp import answers, client_sessions, protocol
from studio.mcp.held import HeldRequest
from studio.mcp.protocol import Request
from studio.refusal import Refusal


def call_tool(caller: Caller, request: Request) -> HttpResponse:
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise protocol.invalid_params("A call needs a tool's name, and its arguments as an object.")
    with suppress(Refusal):  # The gate refuses it too, and records that.
        _check_parameter_headers(caller, request, name, arguments or {})
    name, arguments = search.unwrap(name, arguments or {})
    if name == answers.WAITER.name:
        return _wait_further(caller, request, arguments)

    run, session = _named_run(caller, request), client_sessions.of(request.http)
    call = gate.judge(caller, name, arguments, run=run, session=session)
    call.hold = Hold(_request_digest(caller, request, request.id))
    call.wants_progress = request.progress_token is not None
    held = HeldRequest(request, call.hold, call)
    return Later(held.respond, held.end)


def cancel_request(caller: Caller, notification: Request) -> None:
    """How the older revisions cancel. In the newer one, the client hangs up."""
    if digest := _request_digest(caller, notification, notification.params.get("requestId")):
        collecting.cancel_request(digest)


def _wait_further(caller: Caller, request: Request, arguments: dict[str, Any]) -> HttpResponse:
    try:
        call = actions.find_call(caller.key, UUID(str(arguments.get("id"))))
    except (ValueError, Refusal):
        return request.answer(answers.error("not_found", "This key has no call with that id."))
    hold = Hold(_request_digest(caller, request, request.id))
    collecting.take_over(hold, call)
    held = HeldRequest(request, hold, call)
    return Later(held.respond, held.end)


def _named_run(caller: Caller, request: Request) -> Run | None:
    if not (named := request.http.META.get("HTTP_STUDIO_RUN")):
        return None
    with suppress(ValueError, Refusal):
        return actions.find_run(caller.key, UUID(named))
    raise protocol.invalid_params("The Studio-Run header names no run of this key.")


def _check_parameter_headers(
    caller: Caller, request: Request, name: str, arguments: dict[str, Any]
) -> None:
    agent_tool = caller.toolset.tools.get(name)
    if (
        request.modern
        and agent_tool
        and agent_tool.usable
        and inbound.X_MCP_HEADER_KEY in agent_tool.tool.schema.text
    ):
        schema, plain = (
            agent_tool.tool.definition["inputSchema"],
            json.loads(jsontext.dumps(arguments)),
        )
        protocol.check(inbound.validate_mcp_param_headers(schema, plain, request.http.headers))


def _request_digest(caller: Caller, request: Request, request_id: Any) -> str:
    if request.modern:
        return ""
    return gate.digest(caller.key.pk, request.http.META.get("HTTP_MCP_SESSION_ID"), request_id)
