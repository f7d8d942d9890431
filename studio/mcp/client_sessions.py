"""MCP clients' sessions with Studio. Each is a conversation.

A session's id carries its age and its client's name, so nothing is stored until it makes a call
or is closed.
"""

import re
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from approvals import models
from connectors.lib import text
from studio.agents.callers import Caller
from studio.calls import conversations
from studio.calls.models import ClientSession
from studio.refusal import Refusal

NAME_LENGTH = 60
UNNAMED = "MCP client"
OUR_ID = re.compile(r"([0-9a-f]{32})\.([\w-]+)", re.ASCII)


def new_id(client_info: Any) -> str:
    info = client_info if isinstance(client_info, dict) else {}
    name = next((info[key] for key in ("title", "name") if isinstance(info.get(key), str)), "")
    return f"{models.new_id().hex}.{urlsafe_base64_encode(_tidy(name).encode())}"


def of(http: HttpRequest) -> ClientSession | None:
    if not (session_id := http.META.get("HTTP_MCP_SESSION_ID")):
        return None
    name, opened = "", None
    if ours := OUR_ID.fullmatch(session_id):
        with suppress(ValueError):
            name, opened = urlsafe_base64_decode(ours[2]).decode(), UUID(ours[1])
    return ClientSession(session_id, _tidy(name), opened)


def check(caller: Caller, http: HttpRequest) -> None:
    if (session := of(http)) and conversations.is_closed(caller.key.pk, session):
        raise Refusal("not_found", "This session was closed. Open another with initialize.")


def close(caller: Caller, http: HttpRequest) -> None:
    if (session := of(http)) is None:
        raise Refusal("invalid_request", "Name the session to close in the Mcp-Session-Id header.")
    conversations.close(caller.key.pk, session)


def _tidy(name: str) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in name[: 4 * NAME_LENGTH])
    return text.excerpt(" ".join(shown.split()), NAME_LENGTH) or UNNAMED
