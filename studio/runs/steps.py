"""A run as a list of steps: its calls and, in a chat, its messages."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Protocol
from uuid import UUID

from django.db.models import Count

from approvals import cautions
from approvals.models import Approval
from connectors.lib import jsontext, text
from studio.accounts.models import Person
from studio.calls.models import Call, Run, Status
from studio.runs import media
from studio.runs.media import Medium

PAGE_SIZE = 500  # In calls. Refused ones can go on past a run's limit.
LAST = UUID(int=2**128 - 1)  # After every step.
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
    allowed_so_far: int = 0
    # Set by `in_full`.
    result: str = ""
    media: list[Medium] = field(default_factory=list)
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
        if self.may_decide:  # Its card keeps itself up to date, and may hold a typed note.
            return self.state
        is_explained = bool(self.call and self.call.finding)
        progress = len(self.turn.text) if self.turn else self.allowed_so_far
        return f"{self.state}-{progress}-{is_explained:d}"

    def is_drawn_as(self, stamp: str | None) -> bool:
        return stamp in (self.stamp, self.state)


@dataclass
class Page:
    steps: list[Step]
    calls_before: int
    call_count: int
    # The nearest calls on other pages.
    previous_id: UUID | None
    next_id: UUID | None


def page_of(run: Run, step_id: UUID | None = None) -> Page:
    """The page that has that step, or else the first. It has no arguments or results."""
    calls = Call.objects.filter(run=run).order_by("pk")  # Ids are ordered by time.
    position = calls.filter(pk__lte=step_id).count() - 1 if step_id else 0
    before = max(0, position) // PAGE_SIZE * PAGE_SIZE
    rows = calls.select_related("approval").defer(
        "arguments_json", "result_json", "approval__arguments_json"
    )
    listed = list(rows[max(0, before - 1) : before + PAGE_SIZE + 1])
    previous_id = listed.pop(0).pk if before else None
    next_id = listed.pop().pk if len(listed) > PAGE_SIZE else None

    waiting = [call.approval_id for call in listed if call.status == Status.WAITING]
    allowings = Approval.allowed_by.through.objects.filter(approval__in=waiting)
    allowed = dict(allowings.values_list("approval").annotate(Count("pk")))
    found = [
        Step(c.pk, c.created_at, c.ended_at, call=c, allowed_so_far=allowed.get(c.approval_id, 0))
        for c in listed
    ]
    if run.is_chat:
        turns = run.turns.filter(
            pk__range=(listed[0].pk if before else UUID(int=0), next_id or LAST)
        )
        found += [Step(turn.pk, turn.created_at, turn.ended_at, turn=turn) for turn in turns]
    found.sort(key=lambda step: step.began)
    for earlier, step in pairwise(found):
        step.follows_question = bool(earlier.turn and not earlier.turn.is_model)
    return Page(found, before, len(listed), previous_id, next_id)


def in_full(steps: list[Step], viewer: Person, *, whole: bool = False) -> list[Step]:
    related = ("approval__requester", "approval__person", "approval__decided_by", "approval__grant")
    calls = (
        Call.objects.select_related(*related)
        .prefetch_related("approval__allowed_by__groups", "approval__needs")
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
            result = jsontext.loads(step.call.result_json or "{}")
            said = step.call.error_message or media.text_beside(result)
            step.result = text.excerpt(said, len(said) if whole else PREVIEW_LENGTH)
            step.media = media.of(result)
            step.may_decide = step.state == Status.WAITING and step.call.approval_id in theirs
    return steps
