"""Reading a server's list of tools."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from uuid import UUID

import mcp_types
from django.conf import settings
from mcp.shared.inbound import find_invalid_x_mcp_header

from connectors import failures
from connectors.failures import Failure
from connectors.kinds.mcp.client import Client, as_a_courtesy
from connectors.kinds.mcp.keeper import CLIENTS
from connectors.kinds.mcp.messages import Answer, Request
from connectors.kinds.mcp.session import Session
from connectors.lib import jsontext, text
from connectors.targets.target import Target
from connectors.targets.transport import SignedTransport
from connectors.vault.masking import Masker

MAX_NAME_LENGTH = 500
MAX_DEPTH = 100


async def list_tools(
    target: Target, connection_id: UUID | None = None
) -> tuple[list[dict[str, Any]], list[str]]:
    """The usable tools as the server defined them, and why each of the others was skipped."""
    seconds = settings.STUDIO_TEST_SECONDS
    target = replace(target, timeout=seconds)
    async with aclosing(SignedTransport(target, connection_id)) as network:
        client = CLIENTS[target.transport](target, network, Session())
        try:
            async with asyncio.timeout(seconds):
                await client.open()
                listed = await _all_pages(client)
        except TimeoutError:
            raise failures.timeout(seconds, unanswered=False) from None
        finally:
            await as_a_courtesy(client.close())

    tools: dict[str, dict[str, Any]] = {}
    skipped = []
    for position, entry in enumerate(listed, 1):
        if reason := _why_unusable(entry):
            name = entry.get("name") if isinstance(entry, dict) else None
            label = name if name and isinstance(name, str) else f"Tool {position}"
            skipped.append(text.excerpt(network.masker.text(f"{label[:100]}: {reason}"), 400))
        else:
            tools.setdefault(entry["name"], _masked(entry, network.masker))
    return list(tools.values()), skipped


def _masked(entry: dict[str, Any], masker: Masker) -> dict[str, Any]:
    """A header's value can be an ordinary word. Masking it in a name would break the tool."""
    return masker.value(entry, keep_names=True) | {"name": entry["name"]}


async def _all_pages(client: Client) -> list[Any]:
    listed: list[Any] = []
    cursors: list[str] = []
    size = 0
    while True:
        params = {"cursor": cursors[-1]} if cursors else {}
        answer = await client.ask(Request("tools/list", params))
        if cursors == [""] and answer.result is None:
            return listed  # This server meant by it that there is no more.
        page = _page(answer, client.network.masker)
        listed += page["tools"]
        size += answer.size
        if size > settings.STUDIO_MAX_RESULT_BYTES:
            raise failures.result_too_large()
        if len(listed) > (limit := settings.STUDIO_MAX_LISTED_TOOLS):
            raise Failure("too_many_tools", f"The server lists over {limit:,} tools, the limit.")
        cursor = page.get("nextCursor")
        if not isinstance(cursor, str) or cursor in cursors:  # An empty one counts too.
            return listed
        cursors.append(cursor)


def _page(answer: Answer, masker: Masker) -> dict[str, Any]:
    if answer.is_refusal and not answer.is_json_rpc:
        raise failures.not_mcp(answer.status)
    if (error := answer.error) is not None:
        if error.get("code") == mcp_types.METHOD_NOT_FOUND:
            return {"tools": []}  # It offers only prompts or resources.
        said = text.excerpt(masker.text(str(error.get("message"))), 300)
        message = "The server would not list its tools."
        raise Failure("server_error", message, f"{message} It said: {said}")
    page = answer.result
    if page is None or not isinstance(page.get("tools"), list):
        raise failures.not_mcp(200)
    return page


def _why_unusable(entry: Any) -> str | None:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not name or not isinstance(name, str):
        return "it has no name."
    if text.excerpt(name, MAX_NAME_LENGTH) != name:
        return f"its name is over {MAX_NAME_LENGTH} characters or has one that cannot be stored."
    schema = entry.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "its input schema does not describe an object."
    for key, kind in {"description": str, "title": str, "annotations": dict}.items():
        if not isinstance(entry.get(key), kind | None):
            return f"the value of {key} has the wrong type."
    if jsontext.depth(entry) > MAX_DEPTH:
        return f"it is nested more than {MAX_DEPTH} deep."
    if problem := find_invalid_x_mcp_header(schema):
        return f"{problem}."
    return None
