"""`/mcp`: every tool that an agent may use, at one URL."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import mcp_types
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from studio.agents.callers import Caller
from studio.api import authentication, formats
from studio.mcp import calls, listing, protocol, tasks
from studio.mcp.protocol import Request, RpcError
from studio.refusal import Refusal

Method = Callable[[Caller, Request], HttpResponse]


@require_POST
def endpoint(http: HttpRequest) -> HttpResponse:
    body = request = None
    try:
        _check_origin(http)
        caller = authentication.agent(http)
        body = formats.read_json(http.body)
        request = protocol.read(http, body)
        if request.id is None:
            if request.method == "notifications/cancelled":
                calls.cancel_request(caller, request)
            return HttpResponse(status=202)
        if method := (MODERN if request.modern else LEGACY).get(request.method):
            return method(caller, request)
        raise RpcError(
            mcp_types.METHOD_NOT_FOUND, "Studio offers tools only, and has no such method."
        )
    except Refusal as refusal:
        return protocol.refused(refusal, protocol.id_of(body))
    except RpcError as error:
        return error.response(protocol.id_of(body), 200 if request and not request.modern else None)


def _check_origin(http: HttpRequest) -> None:
    """The protocol requires this, so that another site's page cannot use the endpoint."""
    if (origin := http.META.get("HTTP_ORIGIN")) is None:
        return
    with suppress(ValueError):
        if urlsplit(origin).hostname in [str(host).strip("[]") for host in settings.ALLOWED_HOSTS]:
            return
    raise Refusal("origin_refused", "Pages from another site may not use this endpoint.")


def initialize(caller: Caller, request: Request) -> HttpResponse:
    asked = request.params.get("protocolVersion")
    response = request.answer(
        {
            "protocolVersion": asked
            if asked in HANDSHAKE_PROTOCOL_VERSIONS
            else LATEST_HANDSHAKE_VERSION,
            "capabilities": {"tools": {}},
            "serverInfo": protocol.SERVER_INFO,
            "instructions": listing.instructions(caller.toolset),
        }
    )
    # Stored nowhere. It only tells apart the request ids of clients that share a key.
    response["Mcp-Session-Id"] = secrets.token_hex(16)
    return response


def discover(caller: Caller, request: Request) -> HttpResponse:
    return request.answer(
        {
            "supportedVersions": MODERN_PROTOCOL_VERSIONS,
            "capabilities": {"tools": {}, "extensions": {protocol.TASKS: {}}},
            "instructions": listing.instructions(caller.toolset),
            "_meta": {mcp_types.SERVER_INFO_META_KEY: protocol.SERVER_INFO},
            **protocol.NO_CACHING,
        }
    )


BOTH: dict[str, Method] = {"tools/list": listing.list_tools, "tools/call": calls.call_tool}
LEGACY = BOTH | {"initialize": initialize, "ping": lambda _, request: request.answer({})}
MODERN = BOTH | {
    "server/discover": discover,
    "tasks/get": tasks.get,
    "tasks/update": tasks.update,
    "tasks/cancel": tasks.cancel,
}
