"""A call, in whatever state, as the result of an MCP tool."""

from typing import Any

from connectors.lib import jsontext
from connectors.tools import Tool, results
from studio.calls import trace
from studio.calls.models import Call, Status

ABOUT_CALL = "connector-studio/call"
WAITER = Tool(
    {
        "name": "studio__wait_for_call",
        "description": "Get the result of a call that was still waiting for approval or running.",
        "inputSchema": {
            "type": "object",
            "properties": {"id": {"type": "string", "description": "The id of the call."}},
            "required": ["id"],
            "additionalProperties": False,
        },
        "annotations": {"readOnlyHint": True},
    },
    enabled=True,
    ask=False,
)


def result_of(call: Call, *, modern: bool) -> dict[str, Any]:
    if call.handed_off:
        return results.of_text(trace.QUEUED)
    about: dict[str, Any] = {"id": call.pk, "status": call.status}
    if call.result_json and call.status != Status.UNKNOWN:
        result = _as_returned(jsontext.loads(call.result_json), modern)
        if call.error_code and call.file_size:  # A preview is our own result, not the server's.
            result["_meta"] = {ABOUT_CALL: {**about, "code": call.error_code}}
        return result
    if call.ended:
        return error(call.error_code, call.error_message, **about)
    if call.approval and call.status == Status.WAITING:
        about["approval_url"] = call.approval.url
    # An error, so that no program takes a call that has not run for one that has.
    said = (
        f"{call.connector_name} ({call.tool}): {state_of(call)} To go on waiting, call "
        f'{WAITER.name} with {{"id": "{call.pk}"}}.'
    )
    return error("still_waiting", said, **about)


def mark_as_joined(result: dict[str, Any], call: Call) -> None:
    """So that a client which meant a second call can tell that it did not get one."""
    meta = result["_meta"] if isinstance(result.get("_meta"), dict) else {}
    about = {"id": call.pk, "status": call.status, "joined": True}
    if not call.ended:
        about = meta.get(ABOUT_CALL, {}) | about
    elif call.error_code:
        about["code"] = call.error_code
    result["_meta"] = meta | {ABOUT_CALL: about}


def state_of(call: Call) -> str:
    if call.approval and call.status == Status.WAITING:
        url = call.approval.url
        return f"This call is still waiting for a person's approval at {url} and has not run."
    return "This call is still running."


def error(code: str, message: str, **about: Any) -> dict[str, Any]:
    return results.of_text(message, isError=True, _meta={ABOUT_CALL: {**about, "code": code}})


def _as_returned(result: dict[str, Any], modern: bool) -> dict[str, Any]:
    """Changed only where a client would reject it."""
    if not isinstance(result.get("content"), list):
        result["content"] = []
    # The older revisions have only objects here.
    if not modern and not isinstance(result.get("structuredContent"), dict | None):
        written = jsontext.readable(result.pop("structuredContent"))
        if not any(
            isinstance(block, dict) and block.get("text") == written for block in result["content"]
        ):
            result["content"].append({"type": "text", "text": written})
    return result
