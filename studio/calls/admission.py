"""Saving judged calls. The limits that count calls are applied here, under the database's locks."""

from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from approvals import actions as approvals
from approvals.models import Approval, Requester
from connectors.lib import sql
from connectors.lib.database import write_transaction
from connectors.lib.grouping import Grouper
from studio.calls import callbacks, conversations, endings, gate, rates
from studio.calls.messaging import dispatch
from studio.calls.messaging.holds import State
from studio.calls.models import AUTOMATIC_RUN_IDLE, Call, Conversation, Run, Status
from studio.calls.repeats.joining import AskFirst, Ledger
from studio.refusal import Refusal

Answer = Call | Refusal | AskFirst


def admit(judged: list[Call]) -> list[Answer]:
    """Save the calls in one transaction, and queue those that may run in one task.

    A Refusal stands for a call that leaves no record: recording a flood would not limit it.
    """
    with write_transaction():
        group = _Group(judged)
        # Copies, so that the calls can be admitted again if this transaction fails.
        answers = [group.add(sql.copy_of(call)) for call in judged]
        group.save()
    return answers


admit_together = Grouper(admit, writes=True)


class _Group:
    def __init__(self, calls: list[Call]) -> None:
        self.now = timezone.now()
        self.meters = rates.lock_meters({call.key_id for call in calls if call.agent.rate_limit})
        unnamed = {call.conversation_id: call for call in calls if not call.run_id}
        self.conversations = sql.lock_or_make(
            Conversation,
            unnamed,
            lambda pk: conversations.unsaved(unnamed[pk].key_id, unnamed[pk].client_session),
        )
        going_on = {each.automatic_run_id for each in self.conversations.values()}
        run_ids = {call.run_id for call in calls} | going_on
        runs = sql.select(Run, "id", run_ids - {None}, lock="wait")
        self.runs: dict[UUID | None, Run] = {run.pk: run for run in runs}
        for conversation in self.conversations.values():
            conversation.automatic_run = self.runs.get(conversation.automatic_run_id)
        # An agent's keys share its inbox and its idempotency keys, whichever process they reach.
        shared = {c.agent_id for c in calls if c.status == Status.WAITING or c.idempotency}
        sql.select(Requester, "id", shared, lock="wait")
        given = {call.idempotency for call in calls} - {""}
        # The condition is that of the column's partial index.
        repeats = sql.select(Call, "idempotency", given, also="idempotency > ''")
        self.earlier = {call.idempotency: call for call in repeats}
        self.ledger = Ledger(calls)
        self.waiting: dict[int, int] = {}
        self.new: list[Call] = []

    def add(self, call: Call) -> Answer:
        if call.hold and call.hold.state != State.WAITING:
            # Its client may have repeated it already, so saving it now could send it twice.
            return Refusal("hung_up", "The client hung up before the call was saved.")
        conversation = None if call.run_id else self.conversations[call.conversation_id]
        if unknown := self.ledger.unknown_holds(call, conversation):
            return AskFirst(unknown)
        if earlier := self.ledger.join(call, conversation):
            return earlier
        if earlier := self.earlier.get(call.idempotency):
            if earlier.fingerprint == call.fingerprint:
                return earlier
            return Refusal(
                "idempotency_conflict", "This Idempotency-Key was already used for another call."
            )
        try:
            self._count_against_key(call)
        except rates.RateLimited as refusal:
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
        else:
            self.ledger.enter(call, conversation)
        if call.idempotency:
            self.earlier[call.idempotency] = call
        if call.approval:
            call.approval.run_id = call.run_id
        self.new.append(call)
        return call

    def save(self) -> None:
        runs = {self.runs[call.run_id] for call in self.new}
        sql.save(runs, "call_count", "last_call_at")
        meters = {self.meters[call.key_id] for call in self.new if call.agent.rate_limit}
        sql.save(meters, "minute_began", "calls_this_minute")
        approvals.save([call.approval for call in self.new if call.approval])
        sql.insert(self.new)
        self.ledger.save()
        dispatch.after_commit([call.pk for call in self.new if call.status == Status.QUEUED])
        if refused := [call for call in self.new if call.ended]:
            callbacks.plan(refused)
            transaction.on_commit(lambda: endings.report(refused), robust=True)

    def _count_against_key(self, call: Call) -> None:
        if not (limit := call.agent.rate_limit):
            return
        meter = self.meters[call.key_id]
        if call.error_code == "rate_limited":  # Nothing else of it was checked.
            raise rates.RateLimited(limit, meter, self.now)
        rates.count(meter, limit, self.now)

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
        conversation = self.conversations[call.conversation_id]
        run = conversation.automatic_run
        if (
            run is None
            or run.call_count >= settings.STUDIO_MAX_RUN_CALLS
            or self.now - run.last_call_at > AUTOMATIC_RUN_IDLE
        ):
            run = Run.objects.create(
                agent_id=call.agent_id,
                person_id=call.person_id,
                label=conversation.client_name,
                automatic=True,
                conversation_id=conversation.pk,
            )
            self.runs[run.pk] = conversation.automatic_run = run
            sql.save([conversation], "automatic_run_id")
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
