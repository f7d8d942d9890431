"""Log lines that name the call they are about."""

import logging
from contextvars import ContextVar
from uuid import UUID

# Set by the task that sends a call, so that even a library's line can be traced to it.
current_call: ContextVar[UUID | None] = ContextVar("current_call", default=None)


class NameTheCall(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        if call_id := current_call.get():
            vars(record).setdefault("call_id", str(call_id))
        return True
