"""What an approver should know about a waiting approval that only its requester can tell."""

from collections.abc import Iterable
from typing import Any

from django.dispatch import Signal

from approvals.models import Approval, Status

# Sent with `approval_ids`. A receiver answers with a sentence for each, by id.
find = Signal()


def add_to(approvals: Iterable[Approval]) -> list[Approval]:
    """Worked out each time that they are shown, so that they cannot go stale."""
    approvals = list(approvals)
    if waiting := {each.pk: each for each in approvals if each.state == Status.WAITING}:
        answers: Any = find.send(Approval, approval_ids=list(waiting))
        for _, sentences in answers:
            for pk, sentence in sentences.items():
                waiting[pk].caution = sentence
    return approvals
