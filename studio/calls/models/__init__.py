from studio.calls.models.bookkeeping import Callback, Meter, Origin, Uncollected
from studio.calls.models.call import ERRORS, OPEN, UNEXPLAINED, Call, CallQuerySet, Status
from studio.calls.models.run import (
    AUTOMATIC_RUN_IDLE,
    ClientSession,
    Conversation,
    Run,
    RunQuerySet,
)

__all__ = [
    "AUTOMATIC_RUN_IDLE",
    "ERRORS",
    "OPEN",
    "UNEXPLAINED",
    "Call",
    "CallQuerySet",
    "Callback",
    "ClientSession",
    "Conversation",
    "Meter",
    "Origin",
    "Run",
    "RunQuerySet",
    "Status",
    "Uncollected",
]
