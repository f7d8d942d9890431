from approvals.models.approval import (
    MAX_NOTE_LENGTH,
    Approval,
    ApprovalQuerySet,
    Need,
    Requester,
    Status,
    new_id,
)
from approvals.models.notices import Channel, Delivery, Notice
from approvals.models.rules import Effect, Grant, Rule

__all__ = [
    "MAX_NOTE_LENGTH",
    "Approval",
    "ApprovalQuerySet",
    "Channel",
    "Delivery",
    "Effect",
    "Grant",
    "Need",
    "Notice",
    "Requester",
    "Rule",
    "Status",
    "new_id",
]
