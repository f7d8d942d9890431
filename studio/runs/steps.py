"""A run as a list of steps: its calls and, in a chat, its messages."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Protocol
from uuid import UUID

from approvals import cautions
from approvals.models import Approval
from connectors.lib import text
from studio.accounts.models import Person
from studio.calls import trace
from studio.calls.models import Call, Run, Status

MOST = 500  # Refused calls can go on past a run's limit.
PREVIEW_LENGTH = 2000


class Turn(Protocol):
    """A message of a chat in the playground."""

    @property
    def state(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def is_model(self) -> bool: ...
    @property
    def went_well(self) -> bool: ...


@dataclass
class Step:
    id: UUID
    began: datetime
    ended: datetime | None
    call: Call | None = None
    turn: Turn | None = None
    follows_question: bool = False
    # Set by `in_full`.
    result: str = ""
    may_decide: bool = False

    @property
    def title(self) -> str:
        return str(self.call or self.turn)

    @property
    def state(self) -> str:
        return self.call.status if self.call else self.turn.state if self.turn else ""

    @property
    def tone(self) -> str:
        if self.state == Status.SUCCEEDED or (self.turn and self.turn.went_well):
            return "good"
        return "bad" if self.ended else "warn"

    @property
    def stamp(self) -> str:
        """Changes when the step has to be drawn again."""
        return f"{self.state}{len(self.turn.text) if self.turn else ''}"


def of(run: Run) -> list[Step]:
    """Without their arguments and results."""
    calls = Call.objects.filter(run=run).select_related("approval")
    calls = calls.defer("arguments_json", "result_json", "approval__arguments_json").order_by("pk")
    found = [Step(call.pk, call.created_at, call.ended_at, call=call) for call in calls[:MOST]]
    if run.is_chat:
        found += [
            Step(turn.pk, turn.created_at, turn.ended_at, turn=turn) for turn in run.turns.all()
        ]
    found.sort(key=lambda step: step.began)
    for before, step in pairwise(found):
        step.follows_question = bool(before.turn and not before.turn.is_model)
    return found


def in_full(steps: list[Step], viewer: Person, *, whole: bool = False) -> list[Step]:
    related = ("approval__requester", "approval__person", "approval__decided_by")
    calls = (
        Call.objects.select_related(*related)
        .prefetch_related("approval__allowed_by")
        .in_bulk([step.id for step in steps if step.call])
    )
    asking = [call.approval_id for call in calls.values() if call.approval_id]
    theirs = set(
        Approval.objects.open_to(viewer).filter(pk__in=asking).values_list("pk", flat=True)
    )
    cautions.add_to(call.approval for call in calls.values() if call.approval)
    for step in steps:
        if step.call:
            step.call = calls[step.id]
            result = trace.result_text(step.call)
            step.result = text.excerpt(result, len(result) if whole else PREVIEW_LENGTH)
            step.may_decide = step.state == Status.WAITING and step.call.approval_id in theirs
    return steps
