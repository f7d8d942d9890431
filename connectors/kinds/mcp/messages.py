"""The JSON-RPC messages that Studio sends to an MCP server, and the answers that it gets."""

import itertools
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import mcp_types
from django.conf import settings
from mcp.shared import inbound
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from opentelemetry import propagate

from connectors.egress import budget
from connectors.kinds.invocation import Progress
from connectors.lib import jsontext, loop

Message = dict[str, Any]
STUDIO = {"name": "connector-studio", "version": version("connector-studio")}
SESSION_LOST = re.compile(
    r"(bad request: )?(no valid session id provided|server not initialized|session not found"
    r"|(invalid|unknown)( or missing)? session( id)?|no transport found for sessionid)\.?",
    re.IGNORECASE,
)
# Several workers use one session, and must not use the same ids in it.
_ids = itertools.count(secrets.randbelow(2**30) + 1)


@dataclass(eq=False)
class Request:
    method: str
    params: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    on_progress: Progress | None = None
    id: int = field(default_factory=lambda: next(_ids))
    share: budget.Share | None = field(default_factory=budget.current.get)

    def message(self, revision: str) -> Message:
        meta: dict[str, Any] = {"progressToken": self.id} if self.on_progress else {}
        if settings.STUDIO_TRACES:
            propagate.inject(meta)  # The call's span.
        if revision in MODERN_PROTOCOL_VERSIONS:
            meta[mcp_types.PROTOCOL_VERSION_META_KEY] = revision
            meta[mcp_types.CLIENT_INFO_META_KEY] = STUDIO
            meta[mcp_types.CLIENT_CAPABILITIES_META_KEY] = {}
        params = self.params | {"_meta": meta} if meta else self.params
        return {"jsonrpc": "2.0", "id": self.id, "method": self.method, "params": params}

    def routing_headers(self, revision: str) -> dict[str, str]:
        if revision not in MODERN_PROTOCOL_VERSIONS:
            return self.headers
        headers = self.headers | {inbound.MCP_METHOD_HEADER: self.method}
        if name := self.params.get("name"):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        return headers


@dataclass(frozen=True)
class Answer:
    """A JSON-RPC response, or whatever a server sent with an HTTP status from 400 to 499."""

    message: Message
    size: int  # In bytes.
    status: int = 200
    body: str = ""  # Of a refusal.

    @property
    def is_refusal(self) -> bool:
        return self.status >= 400

    @property
    def result(self) -> dict[str, Any] | None:
        result = self.message.get("result")
        return result if isinstance(result, dict) else None

    @property
    def error(self) -> dict[str, Any] | None:
        error = self.message.get("error")
        return error if isinstance(error, dict) else None

    @property
    def is_json_rpc(self) -> bool:
        has_outcome = "result" in self.message or self.error is not None
        return has_outcome and self.message.get("jsonrpc") == "2.0"

    @property
    def refuses_revision(self) -> bool:
        return (self.error or {}).get("code") == mcp_types.UNSUPPORTED_PROTOCOL_VERSION

    @property
    def revisions_to_try(self) -> list[Any]:
        data = (self.error or {}).get("data")
        listed = data.get("supported") if isinstance(data, dict) else None
        return listed if isinstance(listed, list) else []

    def says_session_is_lost(self, *, in_session: bool) -> bool:
        """The protocol says 404. Many servers say 400, and then only their exact words count."""
        if self.status != 400:
            return in_session and self.status == 404
        said = self.error.get("message") if self.error else self.message.get("error", self.body)
        return bool(SESSION_LOST.fullmatch(str(said).strip()))


def notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})}


def reply_to(question: Message) -> Message:
    """Studio declares no capabilities, so a ping is all that a server may ask of it."""
    reply: Message = {"jsonrpc": "2.0", "id": question["id"]}
    if question["method"] == "ping":
        return reply | {"result": {}}
    return reply | {"error": {"code": mcp_types.METHOD_NOT_FOUND, "message": "Method not found"}}


async def parse(data: str | bytearray) -> Message:
    """Empty for anything but a JSON object."""
    with suppress(ValueError):
        if isinstance(message := await loop.sized(len(data), jsontext.loads, data), dict):
            return message
    return {}
