"""JSON-RPC over streamable HTTP, in both eras.

The SDK's server would round numbers and refuse half a surrogate pair, so only its checks of a
request are used. Neither era keeps any state here, so any process can answer any request.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import mcp_types
from django.http import HttpRequest, HttpResponse
from django.http.request import HttpHeaders
from mcp.shared import inbound
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from connectors.lib import jsontext
from studio.api import errors
from studio.api.errors import json_response
from studio.refusal import Refusal

SERVER_INFO = {
    "name": "connector-studio",
    "title": "Connector Studio",
    "version": version("connector-studio"),
}
TASKS = "io.modelcontextprotocol/tasks"
ROUTING_HEADERS = {
    name: HttpHeaders.to_wsgi_name(name)
    for name in ("mcp-protocol-version", "mcp-method", "mcp-name")
}
NO_CACHING = {"ttlMs": 0, "cacheScope": "private"}  # Switching a tool off holds at once.


class RpcError(Exception):
    """`status` is for revision 2026-07-28. The older one reports a method's error in a 200."""

    def __init__(
        self, code: int, message: str, data: Any = None, *, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.status = status or inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)
        self.body = {"code": code, "message": message} | ({} if data is None else {"data": data})

    def message(self, request_id: Any) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": request_id, "error": self.body}

    def response(self, request_id: Any, status: int | None = None) -> HttpResponse:
        return json_response(self.message(request_id), status or self.status)


def error_for(refusal: Refusal) -> RpcError:
    code = mcp_types.PARSE_ERROR if refusal.code == "malformed_json" else mcp_types.INVALID_REQUEST
    return RpcError(code, refusal.message, {"code": refusal.code})


def refused(refusal: Refusal, request_id: Any) -> HttpResponse:
    """With the status and the headers that the REST API would give."""
    return errors.response(refusal, error_for(refusal).message(request_id))


def invalid_params(message: str) -> RpcError:
    return RpcError(mcp_types.INVALID_PARAMS, message, status=200)


@dataclass(frozen=True)
class Request:
    http: HttpRequest
    id: str | int | None  # None for a notification.
    method: str
    params: dict[str, Any]
    modern: bool

    @property
    def meta(self) -> dict[str, Any]:
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def progress_token(self) -> str | int | None:
        token = self.meta.get("progressToken")
        takes_events = "text/event-stream" in self.http.META.get("HTTP_ACCEPT", "")
        return token if takes_events and type(token) in (str, int) else None

    @property
    def declares_tasks(self) -> bool:
        capabilities = self.meta.get(mcp_types.CLIENT_CAPABILITIES_META_KEY)
        extensions = capabilities.get("extensions") if isinstance(capabilities, dict) else None
        return self.modern and isinstance(extensions, dict) and TASKS in extensions

    def message(self, result: dict[str, Any]) -> dict[str, Any]:
        typed = {"resultType": "complete", **result} if self.modern else result
        return {"jsonrpc": "2.0", "id": self.id, "result": typed}

    def answer(self, result: dict[str, Any]) -> HttpResponse:
        return json_response(self.message(result))


def id_of(body: Any) -> str | int | None:
    found = body.get("id") if isinstance(body, dict) else None
    return found if type(found) in (str, int) else None


def read(http: HttpRequest, body: Any) -> Request:
    if isinstance(body, list):
        raise RpcError(
            mcp_types.INVALID_REQUEST, "Batches are refused. Send one request at a time."
        )
    if not (
        isinstance(body, dict)
        and body.get("jsonrpc") == "2.0"
        and isinstance(body.get("method"), str)
        and isinstance(body.get("params"), dict | None)
        and ("id" not in body or id_of(body) is not None)
    ):
        raise RpcError(mcp_types.INVALID_REQUEST, "The body must be one JSON-RPC 2.0 request.")

    params = body.get("params") or {}
    revision = http.META.get("HTTP_MCP_PROTOCOL_VERSION")
    stamped = (
        isinstance(params.get("_meta"), dict)
        and mcp_types.PROTOCOL_VERSION_META_KEY in params["_meta"]
    )
    modern = stamped or revision not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)
    if modern and "id" in body:
        if not stamped and revision not in MODERN_PROTOCOL_VERSIONS:
            check(inbound.unsupported_protocol_version_rejection(str(revision)))
        name_param = "taskId" if body["method"].startswith("tasks/") else None
        check(
            inbound.classify_inbound_request(
                body, headers=_mcp_headers(http), name_param=name_param
            )
        )
    return Request(http, id_of(body), body["method"], params, modern)


def _mcp_headers(http: HttpRequest) -> dict[str, str]:
    """`http.headers` would parse all the others too."""
    return {name: http.META[key] for name, key in ROUTING_HEADERS.items() if key in http.META}


def check(verdict: object) -> None:
    if isinstance(verdict, inbound.InboundLadderRejection):
        raise RpcError(verdict.code, verdict.message, verdict.data)


def event(message: dict[str, Any]) -> bytes:
    return f"event: message\ndata: {jsontext.dumps(message)}\n\n".encode()
