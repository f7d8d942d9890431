"""Reporting calls that have ended, to the log and to whoever else listens."""

import logging

from django.dispatch import Signal

from studio.calls.models import Call

logger = logging.getLogger("studio.calls")

# Sent with `calls`, after the commit, in the process that ended them.
ended = Signal()


def report(calls: list[Call]) -> None:
    ended.send(Call, calls=calls)
    if not logger.isEnabledFor(logging.INFO):
        return
    for call in calls:
        # No arguments, result or message: they are the users' data.
        facts = {
            "call_id": str(call.pk),
            "run_id": str(call.run_id),
            "agent_id": call.agent_id,
            "tool": call.name if call.connector_name else None,
            "status": call.status,
            "code": call.error_code,
            "ms": call.ms,
            "trace_id": call.traceparent[3:35] or None,
        }
        logger.info("Call %s ended as %s", call.pk, call.error_code or call.status, extra=facts)
