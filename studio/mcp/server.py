"""What the agents' endpoint and the manual's have in common."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import mcp_types
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from studio.api import formats
from studio.mcp import client_sessions, protocol
from studio.mcp.protocol import Request, RpcError
from studio.oauth.views import challenge
from studio.refusal import Refusal

Who = TypeVar("Who")


@dataclass(frozen=True)
class Server(Generic[Who]):
    identify: Callable[[HttpRequest], Who]
    instructions: Callable[[Who], str]
    methods: dict[str, Callable[[Who, Request], HttpResponse]]
    modern_methods: dict[str, Callable[[Who, Request], HttpResponse]] = field(default_factory=dict)
    extensions: dict[str, Any] = field(default_factory=dict)
    on_cancelled: Callable[[Who, Request], None] | None = None
    # For a server whose clients have sessions.
    check_session: Callable[[Who, HttpRequest], None] | None = None
    close_session: Callable[[Who, HttpRequest], None] | None = None

    def view(self, http: HttpRequest) -> HttpResponse:
        if http.method not in (allowed := ["POST", "DELETE"] if self.close_session else ["POST"]):
            return HttpResponseNotAllowed(allowed)
        body = request = None
        try:
            _check_origin(http)
            who = self.identify(http)
            if http.method == "DELETE" and self.close_session:
                self.close_session(who, http)
                return HttpResponse()
            body = formats.read_json(http.body)
            request = protocol.read(http, body)
            return self._answer(who, request)
        except Refusal as refusal:
            response = protocol.refused(refusal, protocol.id_of(body))
            if response.status_code == 401:
                response["WWW-Authenticate"] = challenge(http)
            return response
        except RpcError as error:
            return error.response(
                protocol.id_of(body), 200 if request and not request.modern else None
            )

    def _answer(self, who: Who, request: Request) -> HttpResponse:
        if self.check_session and request.method != "initialize":
            self.check_session(who, request.http)
        if request.id is None:
            if request.method == "notifications/cancelled" and self.on_cancelled:
                self.on_cancelled(who, request)
            return HttpResponse(status=202)
        if request.modern:
            own = self.modern_methods | {"server/discover": self._discover}
        else:
            own = {"initialize": self._initialize, "ping": lambda _, ping: ping.answer({})}
        if method := self.methods.get(request.method) or own.get(request.method):
            return method(who, request)
        raise RpcError(
            mcp_types.METHOD_NOT_FOUND, "Studio offers tools only, and has no such method."
        )

    def _initialize(self, who: Who, request: Request) -> HttpResponse:
        asked = request.params.get("protocolVersion")
        response = request.answer(
            {
                "protocolVersion": asked
                if asked in HANDSHAKE_PROTOCOL_VERSIONS
                else LATEST_HANDSHAKE_VERSION,
                "capabilities": {"tools": {}},
                "serverInfo": protocol.SERVER_INFO,
                "instructions": self.instructions(who),
            }
        )
        if self.close_session:
            response["Mcp-Session-Id"] = client_sessions.new_id(request.params.get("clientInfo"))
        return response

    def _discover(self, who: Who, request: Request) -> HttpResponse:
        return request.answer(
            {
                "supportedVersions": MODERN_PROTOCOL_VERSIONS,
                "capabilities": {"tools": {}, "extensions": self.extensions},
                "instructions": self.instructions(who),
                "_meta": {mcp_types.SERVER_INFO_META_KEY: protocol.SERVER_INFO},
                **protocol.NO_CACHING,
            }
        )


def _check_origin(http: HttpRequest) -> None:
    """The protocol requires this, so that another site's page cannot use the endpoint."""
    if (origin := http.META.get("HTTP_ORIGIN")) is None:
        return
    with suppress(ValueError):
        if urlsplit(origin).hostname in settings.OWN_HOSTNAMES:
            return
    raise Refusal("origin_refused", "Pages from another site may not use this endpoint.")
