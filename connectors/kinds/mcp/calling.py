"""Calling one tool on an MCP server."""

import asyncio
import itertools
import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import mcp_types
from mcp.shared.inbound import X_MCP_HEADER_KEY, mcp_param_headers, x_mcp_header_map

from connectors import failures
from connectors.egress import budget
from connectors.failures import Failure, ServerAway
from connectors.kinds.invocation import Invocation, Outcome
from connectors.kinds.mcp.client import Client, as_a_courtesy
from connectors.kinds.mcp.keeper import Keeper
from connectors.kinds.mcp.messages import Answer, Request
from connectors.lib import jsontext, loop, text
from connectors.targets import pool
from connectors.targets.target import Target
from connectors.tools import Tool, results

# Some servers answer 500, 403 or 401 for a session that they do not know.
MAY_MEAN_LOST = ("server_error", "access_refused", "credentials_rejected")


async def call_tool(target: Target, invocation: Invocation) -> Outcome:
    assert invocation.owner
    async with pool.borrow(target, invocation.connection_id) as network:
        keeper = Keeper(target, network, invocation.owner)
        call = ToolCall(keeper, invocation)
        try:
            async with budget.time_limit(target.timeout):
                answer = await call.make()
        except TimeoutError:
            outcome = Outcome(
                failure=failures.timeout(target.timeout, unanswered=call.may_have_run)
            )
        except Failure as failure:
            outcome = Outcome(failure=failure)
        else:
            message = await loop.sized(answer.size, network.masker.value, answer.message)
            answer = replace(answer, message=message, body=network.masker.text(answer.body))
            outcome = _outcome(target, invocation.tool, answer, call.session_works)
        await keeper.keep_cookies()
    return replace(outcome, session_note=keeper.note)


class ToolCall:
    """Decides when a request goes to the server again."""

    def __init__(self, keeper: Keeper, invocation: Invocation) -> None:
        self.keeper, self.invocation = keeper, invocation
        self.may_have_run = False
        self.session_works = False  # Although the server refused the call. So the tool did that.

    async def make(self) -> Answer:
        answer = await self._send({})
        # A server may answer with only a state to bring back, which is its way to say "go on".
        for round_number in itertools.count():
            if (state := _state_to_bring_back(answer)) is None:
                break
            await asyncio.sleep(min(round_number / 20, 1))
            try:
                answer = await self._send({"requestState": state})
            except Failure as failure:
                failure.unanswered = True  # Whatever became of this request, the tool had begun.
                raise
        return answer

    async def _send(self, more: dict[str, Any]) -> Answer:
        """At most twice: a write only if the first is proven not to have run."""
        try:
            answer = await self._send_once(more)
        except Failure as failure:
            broke = failure.code == "unreachable" and failure.unanswered
            if not (broke and self.invocation.repeatable):
                raise
            answer = None
        if answer := answer or await self._send_once(more):
            return answer
        raise Failure("server_error", "The server keeps dropping its sessions.")

    async def _send_once(self, more: dict[str, Any]) -> Answer | None:
        """None if the server has forgotten the session, and so did not run the request."""
        tool, arguments_json = self.invocation.tool, self.invocation.arguments_json
        params = {"name": tool.name, "arguments": jsontext.Raw(arguments_json), **more}
        headers = _parameter_headers(tool, arguments_json)
        client = await self.keeper.client()
        await client.network.sign_in()  # Now, while the request is known not to have left.
        had_begun, self.may_have_run = self.may_have_run, True
        try:
            answer = await client.ask(
                Request("tools/call", params, headers, self.invocation.on_progress)
            )
        except Failure as failure:
            if failure.code in MAY_MEAN_LOST and not isinstance(failure, ServerAway):
                await as_a_courtesy(self._drop_if_only_its_session_fails(client))
            raise
        if answer.is_refusal and await self._look_into_refusal(client, answer):
            self.may_have_run = had_begun
            return None
        return answer

    async def _drop_if_only_its_session_fails(self, client: Client) -> None:
        """For the conversation's next call. This one is not sent again, for lack of proof."""
        if client.session.has_state and not await _takes_requests(client):
            await self.keeper.try_another_session()
            if not await _takes_requests(client):  # Or the server was only away for a moment.
                await self.keeper.drop()

    async def _look_into_refusal(self, client: Client, refusal: Answer) -> bool:
        """Drop a session that is of no more use. True if the request is proven not to have run."""
        session, in_session = client.session, client.session.has_state
        says_so = refusal.says_session_is_lost(in_session=in_session)
        if refusal.refuses_revision or not (in_session or says_so):
            await self.keeper.drop()
            return refusal.refuses_revision
        # A tool can answer 404 too, after it has run. Then the session still takes requests.
        if not session.is_forgotten:
            try:
                check = await client.ask(Request("tools/list"))
            except Failure:
                return False
            self.session_works = not check.is_refusal
            session.is_forgotten = check.says_session_is_lost(in_session=in_session)
        if not self.session_works:
            await self.keeper.drop()
        return says_so and session.is_forgotten


async def _takes_requests(client: Client) -> bool:
    with suppress(Failure):
        return not (await client.ask(Request("tools/list"))).is_refusal
    return False


def _state_to_bring_back(answer: Answer) -> str | None:
    result = answer.result or {}
    state = result.get("requestState")
    has_no_questions = result.get("resultType") == "input_required" and not result.get(
        "inputRequests"
    )
    return state if has_no_questions and isinstance(state, str) else None


def _parameter_headers(tool: Tool, arguments_json: str) -> dict[str, str]:
    """A schema can ask for some arguments to be repeated in headers, for routing."""
    if X_MCP_HEADER_KEY not in tool.schema.text:
        return {}
    wanted = x_mcp_header_map(tool.definition["inputSchema"])
    return mcp_param_headers(wanted, json.loads(arguments_json))


def _outcome(target: Target, tool: Tool, answer: Answer, session_works: bool) -> Outcome:
    if (error := answer.error) is not None and (answer.is_json_rpc or not answer.is_refusal):
        said = str(error.get("message", ""))
        if error.get("data"):
            said += f" {jsontext.dumps(error['data'])}"
        # Errors of the protocol itself, such as a refused Host header, can quote the address.
        return Outcome(failure=_reported(tool, target.without_address(said), error.get("code")))
    if answer.is_refusal and not answer.is_json_rpc and session_works:
        said = f"HTTP {answer.status}. {target.without_address(answer.body)}".strip()
        return Outcome(failure=_reported(tool, said))
    if (result := answer.result) is None:
        return Outcome(failure=failures.not_mcp(answer.status))
    if result.pop("resultType", "complete") != "complete":
        message = "The tool asked for input from the client, which Studio cannot give."
        return Outcome(failure=Failure("input_required", message))
    failure = None
    if result.get("isError") is True:
        failure = _reported(tool, target.without_address(results.summary(result)))
    return Outcome(result, failure, answer.size)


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
