"""Saving judged calls. The limits that count calls are applied here, under the database's locks."""

import copy
import math
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from approvals import actions as approvals
from approvals.models import Approval, Requester
from connectors.database import write_transaction
from studio.calls import callbacks, dispatch, endings, gate, rows
from studio.calls.grouping import Grouper
from studio.calls.models import AUTOMATIC_RUN_IDLE, Call, Meter, Run, Status
from studio.refusal import Refusal

MINUTE = timedelta(minutes=1)
JOINABLE_AFTER_ENDING = timedelta(minutes=5)


class RateLimited(Refusal):
    def __init__(self, limit: int, retry_after: int) -> None:
        message = f"This key may make {limit:,} calls a minute. Try again in {retry_after} s."
        super().__init__("rate_limited", message)
        self.retry_after = retry_after


def admit(judged: list[Call]) -> list[Call | Refusal]:
    """Save the calls in one transaction, and queue those that may run in one task.

    A Refusal stands for a call that leaves no record: recording a flood would not limit it.
    """
    with write_transaction():
        group = _Group(judged)
        # Copies, so that the calls can be admitted again if this transaction fails.
        answers = [group.add(copy.copy(call)) for call in judged]
        group.save()
    return answers


admit_together = Grouper(admit)


class _Group:
    def __init__(self, calls: list[Call]) -> None:
        self.now = timezone.now()
        self.meters = _locked_meters({call.key_id for call in calls})
        run_ids = {c.run_id for c in calls} | {m.automatic_run_id for m in self.meters.values()}
        runs = rows.select(Run, "id", run_ids - {None}, lock="wait")
        self.runs: dict[UUID | None, Run] = {run.pk: run for run in runs}
        # An agent's keys share its inbox and its idempotency keys, whichever process they reach.
        shared = {c.agent_id for c in calls if c.status == Status.WAITING or c.idempotency}
        rows.select(Requester, "id", shared, lock="wait")
        repeats = _calls_with("idempotency", {call.idempotency for call in calls})
        self.earlier = {call.idempotency: call for call in repeats}
        self.joinable = {
            call.joinable: call
            for call in _calls_with("joinable", {call.joins for call in calls})
            if call.status != Status.CANCELLED
            and (call.ended_at is None or self.now - call.ended_at < JOINABLE_AFTER_ENDING)
        }
        self.waiting: dict[int, int] = {}
        self.new: list[Call] = []

    def add(self, call: Call) -> Call | Refusal:
        if earlier := self.joinable.get(call.joins):
            return earlier
        if earlier := self.earlier.get(call.idempotency):
            if earlier.fingerprint == call.fingerprint:
                return earlier
            return Refusal(
                "idempotency_conflict", "This Idempotency-Key was already used for another call."
            )
        try:
            self._count_against_key(call)
        except RateLimited as refusal:
            return refusal
        try:
            self._count_against_run(call)
            self._count_against_inbox(call)
        except Refusal as refusal:
            gate.refuse(call, refusal)
        if call.status == Status.QUEUED:
            call.overdue_at = dispatch.overdue_at()
        if call.status == Status.REFUSED:
            call.idempotency = ""  # Once the cause is gone, a retry should run.
        elif call.idempotency:
            self.earlier[call.idempotency] = call
        if call.approval:
            call.approval.run_id = call.run_id
        self.new.append(call)
        return call

    def save(self) -> None:
        runs = {self.runs[call.run_id] for call in self.new}
        rows.save(runs, "call_count", "last_call_at")
        meters = {self.meters[call.key_id] for call in self.new if call.agent.rate_limit}
        rows.save(meters, "minute_began", "calls_this_minute")
        approvals.save([call.approval for call in self.new if call.approval])
        rows.insert(self.new)
        dispatch.after_commit([call.pk for call in self.new if call.status == Status.QUEUED])
        if refused := [call for call in self.new if call.ended]:
            callbacks.plan(refused)
            transaction.on_commit(partial(endings.report, refused), robust=True)

    def _count_against_key(self, call: Call) -> None:
        meter, limit = self.meters[call.key_id], call.agent.rate_limit
        if not limit:
            return
        if self.now - meter.minute_began >= MINUTE:
            meter.minute_began, meter.calls_this_minute = self.now, 0
        if meter.calls_this_minute >= limit:
            left = meter.minute_began + MINUTE - self.now
            raise RateLimited(limit, min(60, math.ceil(left.total_seconds())))
        meter.calls_this_minute += 1

    def _count_against_run(self, call: Call) -> None:
        run = self.runs[call.run_id] if call.run_id else self._automatic_run(call)
        call.run_id = run.pk
        if run.call_count >= (limit := settings.STUDIO_MAX_RUN_CALLS):
            raise Refusal(
                "run_limit", f"This run has made {limit} calls, the limit. Start another."
            )
        run.call_count += 1
        run.last_call_at = self.now

    def _automatic_run(self, call: Call) -> Run:
        meter = self.meters[call.key_id]
        run = self.runs.get(meter.automatic_run_id)
        if (
            run is None
            or run.call_count >= settings.STUDIO_MAX_RUN_CALLS
            or self.now - run.last_call_at > AUTOMATIC_RUN_IDLE
        ):
            run = Run.objects.create(
                agent_id=call.agent_id, person_id=call.person_id, automatic=True
            )
            self.runs[run.pk] = meter.automatic_run = run
            meter.save(update_fields=["automatic_run"])
        return run

    def _count_against_inbox(self, call: Call) -> None:
        if call.status != Status.WAITING:
            return
        if call.agent_id not in self.waiting:
            self.waiting[call.agent_id] = (
                Approval.objects.waiting().filter(requester=call.agent_id).count()
            )
        if self.waiting[call.agent_id] >= (limit := settings.STUDIO_MAX_WAITING_APPROVALS):
            raise Refusal(
                "approval_limit",
                f"This agent has {limit:,} calls waiting for approval, the limit. "
                "Cancel some, or wait for them to be decided.",
            )
        self.waiting[call.agent_id] += 1


def _calls_with(column: str, values: set[str]) -> list[Call]:
    # The condition is that of the column's partial index.
    return rows.select(Call, column, values - {""}, also=f"{column} > ''")


def _locked_meters(key_ids: set[int]) -> dict[int, Meter]:
    meters = rows.select(Meter, "key_id", key_ids, lock="wait")
    if len(meters) < len(key_ids):
        Meter.objects.bulk_create(
            [Meter(key_id=pk) for pk in sorted(key_ids)], ignore_conflicts=True
        )
        meters = rows.select(Meter, "key_id", key_ids, lock="wait")
    return {meter.key_id: meter for meter in meters}
