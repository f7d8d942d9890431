"""A call as an entry of its run's trace."""

from typing import Any

from connectors.lib import jsontext
from connectors.tools import results
from studio.calls.models import Call, Status

QUEUED = "The call is queued. Its outcome is not returned, and goes in the run's trace."


def result_text(call: Call) -> str:
    if call.error_message:
        return call.error_message
    return results.summary(jsontext.loads(call.result_json)) if call.result_json else ""


def entry(call: Call) -> dict[str, Any]:
    return {
        "stage": "tool",
        "server": call.connector_name,
        "tool": call.tool,
        "input": call.arguments_json,
        "result": result_text(call),
        "ok": call.status == Status.SUCCEEDED,
        "ms": call.ms,
        "call": call.pk,
        "status": call.status,
        "rule": call.ruling or None,
        "session": call.session_note or None,
    }
