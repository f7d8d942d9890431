"""Calling one tool on an MCP server."""

import asyncio
import json
import re
from dataclasses import replace
from typing import Any

import mcp_types
from mcp.shared.inbound import X_MCP_HEADER_KEY, mcp_param_headers, x_mcp_header_map

from connectors import failures, jsontext, loop, results, text
from connectors.failures import Failure
from connectors.invocation import Invocation, Outcome
from connectors.mcp import sessions
from connectors.mcp.exchange import Exchange, SessionLost
from connectors.target import Target
from connectors.tools import Tool


async def call_tool(target: Target, invocation: Invocation) -> Outcome:
    tool, arguments_json = invocation.tool, invocation.arguments_json
    headers = _parameter_headers(tool, arguments_json)
    try:
        async with asyncio.timeout(target.timeout):
            for last_try in (False, True):
                exchange = Exchange(arguments_json, headers, invocation.on_progress)
                session = sessions.pooled(target, invocation.identity, invocation.connection_id)
                try:
                    answer = await session.send(
                        mcp_types.CallToolRequest, {"name": tool.name}, exchange
                    )
                    break
                except Failure as failure:
                    if lost := isinstance(failure, SessionLost):
                        session.retire()
                    broke = failure.code == "unreachable" and failure.unanswered
                    if last_try or not (lost or (broke and invocation.repeatable)):
                        return Outcome(failure=failure)
    except TimeoutError:
        return Outcome(failure=failures.timeout(target.timeout, unanswered=exchange.sent))
    answer = await loop.sized(exchange.size, session.masker.value, answer)
    return replace(_outcome(target, tool, answer), size=exchange.size)


def _parameter_headers(tool: Tool, arguments_json: str) -> dict[str, str]:
    """A schema can ask for some arguments to be repeated in headers, for routing."""
    if X_MCP_HEADER_KEY not in tool.schema.text:
        return {}
    wanted = x_mcp_header_map(tool.definition["inputSchema"])
    return mcp_param_headers(wanted, json.loads(arguments_json))


def _outcome(target: Target, tool: Tool, answer: dict[str, Any]) -> Outcome:
    if isinstance(error := answer.get("error"), dict):
        said = str(error.get("message", ""))
        if error.get("data"):
            said += f" {jsontext.dumps(error['data'])}"
        # Errors of the protocol itself, such as a refused Host header, can quote the address.
        return Outcome(failure=_reported(tool, target.without_address(said), error.get("code")))
    result = answer.get("result")
    if not isinstance(result, dict):
        return Outcome(failure=failures.not_mcp(200))
    if result.pop("resultType", "complete") != "complete":
        message = "The tool asked for input from the client, which Studio cannot give."
        return Outcome(failure=Failure("input_required", message))
    if result.get("isError") is True:
        return Outcome(result, _reported(tool, target.without_address(results.summary(result))))
    return Outcome(result)


def _reported(tool: Tool, said: str, code: Any = None) -> Failure:
    """The protocol has no code for a missing tool, so this goes by how the official SDKs say it."""
    said = text.excerpt(said)
    name = rf"\W*{re.escape(tool.name)}\W*"
    phrases = f"unknown tool({name})?|tool{name}not found|tool not found({name})?"
    gone = rf"(MCP error -\d+: )?({phrases})\.?"
    if re.fullmatch(gone, said, re.IGNORECASE):
        return Failure("tool_gone", "The server no longer offers this tool.")
    if code == mcp_types.INVALID_PARAMS or said.startswith("MCP error -32602"):
        return Failure("invalid_arguments", f"The server refused the arguments: {said}")
    return Failure("tool_error", f"The tool reported an error: {said}")
