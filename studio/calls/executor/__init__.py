"""The one executor: claim, gate again, sign in, send, store."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from approvals import actions as approvals
from approvals.models import Approval
from connectors import catalog, sending
from connectors.egress import budget
from connectors.failures import Failure
from connectors.kinds.invocation import Invocation, Outcome, SessionOwner
from connectors.lib import config_cache, jsontext, loop, sql
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import ride_out_outage, write_transaction
from connectors.lib.grouping import Grouper
from connectors.models import Version
from connectors.targets.target import Target
from studio.agents import callers
from studio.calls import builtins, gate, log_context, spans, transitions
from studio.calls.executor import connector_health, lanes, server_sessions
from studio.calls.messaging import announcements, dispatch
from studio.calls.messaging.progress import Relay
from studio.calls.models import Call, Status
from studio.calls.results import files
from studio.refusal import Refusal

logger = logging.getLogger(__name__)

# How long past its time limit a running call may go unrecorded before it counts as lost.
GRACE_SECONDS = 20
Ending = tuple[Call, dict[str, Any]]


@dataclass(frozen=True)
class Job:
    call: Call
    timeout: float
    send: Callable[[], Awaitable[Outcome]]
    progress: Relay | None = None
    lane: lanes.Lane = field(default_factory=lanes.Lane)
    destination: tuple[SessionOwner, Version] | None = None  # None for a built-in tool.


def execute(call_ids: list[str]) -> None:
    """Each call goes its own way on the event loop, so a slow one holds back no other."""
    if jobs := _claim(call_ids):
        loop.spawn(_perform_all(jobs), must_finish=True)


def _claim(call_ids: list[str]) -> list[Job]:
    """When this returns, the jobs' rows say `running` on disk, and no other worker has them."""
    with write_transaction():
        calls = sql.select(Call, "id", call_ids, also="status = 'queued'", lock="skip")
        snapshot = config_cache.current()
        jobs, refused = _prepare_all(snapshot, calls)
        server_sessions.attach(snapshot, [job.destination for job in jobs if job.destination])
        jobs, crowded_out = _let_in(_pass_on_to_other_workers(jobs))
        transitions.end(refused + crowded_out)
        now = timezone.now()
        sql.update(Call, [({"id": job.call.pk}, _running(job, now)) for job in jobs])
    for job in jobs:
        job.call.status, job.call.attempts = Status.RUNNING, job.call.attempts + 1
    return jobs


def _prepare_all(snapshot: Snapshot, calls: list[Call]) -> tuple[list[Job], list[Ending]]:
    jobs, refused = [], []
    for call in calls:
        try:
            if job := _prepare(snapshot, call):
                jobs.append(job)
        except Refusal as refusal:
            refused.append(_refused(call, refusal))
    return jobs, refused


def _pass_on_to_other_workers(jobs: list[Job]) -> list[Job]:
    """An SSE stream lives in one worker, and its calls stay queued for it. Returns the rest."""
    by_worker = defaultdict(list)
    for job in jobs:
        by_worker[
            server_sessions.other_worker(job.destination[0]) if job.destination else ""
        ].append(job)
    ours = by_worker.pop("", [])
    for worker, theirs in by_worker.items():
        dispatch.after_commit([job.call.pk for job in theirs], worker=worker)
    return ours


def _let_in(jobs: list[Job]) -> tuple[list[Job], list[Ending]]:
    let_in, refused = [], []
    ahead: Counter[lanes.Lane] = Counter()
    for job in jobs:
        if (no_room := job.lane.let_in(ahead[job.lane])) is None:
            let_in.append(job)
            ahead[job.lane] += 1
        # What a person allowed, or an agent handed off, stays queued for the sweep.
        elif not (job.call.approval_id or job.call.detached):
            refused.append(_refused(job.call, no_room))
    return let_in, refused


def _refused(call: Call, refusal: Refusal) -> Ending:
    ending = call.ending(Status.REFUSED, refusal.code, refusal.message) | {"ruling": call.ruling}
    # As at admission, a refusal does not use up the caller's idempotency key.
    unused = {"idempotency": "", "arguments_json": gate.excerpt_of(call.arguments_json)}
    return call, ending if call.approval_id else ending | unused


def _running(job: Job, now: datetime) -> sql.Columns:
    return {
        "status": Status.RUNNING,
        "ruling": job.call.ruling,
        "attempts": job.call.attempts + 1,
        "overdue_at": lost_at(now, job.timeout),
    }


def _prepare(snapshot: Snapshot, call: Call) -> Job | None:
    """None if the call has to wait after all, because something was tightened since it was made."""
    caller = callers.recall(snapshot, call.key_id)
    if call.name in builtins.RUNNERS:
        caller.toolset  # noqa: B018  (refuses an agent that has been paused since)
        return Job(call, settings.STUDIO_REQUEST_SECONDS, partial(builtins.run, caller, call))
    agent_tool, verdict = gate.judge_again(caller, call)
    if approval := gate.further_approval(call, agent_tool, verdict):
        _ask(call, approval)
        return None
    if call.repeatable and not agent_tool.tool.read_only:
        call.repeatable = False
        transitions.move(call, repeatable=False)
    progress = Relay(call.pk) if call.wants_progress else None
    version = agent_tool.pinned.version
    assert call.conversation_id
    owner = SessionOwner(call.conversation_id, call.agent_id, version.pk)
    invocation = Invocation(
        id=call.pk.hex,
        tool=agent_tool.tool,
        arguments_json=call.arguments_json,
        agent_name=caller.key.agent.name,
        owner=owner,
        repeatable=call.repeatable,
        on_progress=progress.report if progress else None,
        connection_id=gate.connection_for(snapshot, call, agent_tool),
    )
    send = partial(_send, snapshot, version.pk, invocation)
    lane = lanes.lane(call.agent_id, version.connector_id, version.url)
    return Job(call, version.timeout, send, progress, lane, (owner, version))


def _ask(call: Call, approval: Approval) -> None:
    if call.approval_id:
        outcome = "It has not run. The rules or the tool changed, so it was asked about again."
        approvals.report_outcome(call.approval_id, outcome, went_wrong=False)
    approvals.save([approval])
    transitions.move(
        call,
        status=Status.WAITING,
        approval_id=approval.pk,
        ruling=approval.why,
        judged_under=call.judged_under,
        repeatable=False,
        overdue_at=None,
    )
    announcements.after_commit([call.pk])


async def _send(snapshot: Snapshot, version_id: UUID, invocation: Invocation) -> Outcome:
    try:
        # Not while claiming, which holds locks: the first time, this may wait for the secret store.
        target: Target | None = snapshot.peek(catalog.target, version_id)
        if target is None:
            load = partial(snapshot.get, catalog.target, version_id)
            target = await loop.in_thread(load, slow=True)
        assert target
    except Failure as failure:
        return Outcome(failure=failure)
    return await sending.send(target, invocation)


async def _perform_all(jobs: list[Job]) -> None:
    await asyncio.gather(*map(_perform, jobs))


async def _perform(job: Job) -> None:
    call = job.call
    log_context.current_call.set(call.pk)
    job.lane.in_flight += 1
    try:
        with budget.using(budget.Share(call.agent_id, partial(_postpone_sweep, job))):
            columns = await _make(job)
    except Exception:
        logger.exception("Call %s broke the executor", call.pk)
        failure = Failure("internal_error", "Studio failed while making the call.", unanswered=True)
        columns = _ending(call, failure)
    finally:
        job.lane.in_flight -= 1
    if job.progress:
        await job.progress.flush()
    if not await ride_out_outage(lambda: _store_together((call, columns))):
        logger.error("The outcome of call %s could not be stored", call.pk)


async def _make(job: Job) -> dict[str, Any]:
    call, began = job.call, time.perf_counter()
    with spans.of_sending(call):
        outcome = await job.send()
        ms = round((time.perf_counter() - began) * 1000)
        columns = _ending(call, outcome.failure)
        columns |= {"ms": ms, "session_note": outcome.session_note}
        spans.note(columns["status"], columns["error_code"])
    job.lane.note(outcome.failure)
    return columns | await _result(call, outcome)


async def _postpone_sweep(job: Job) -> None:
    """A call whose answer waits for memory has not been lost."""

    def postpone() -> None:
        with write_transaction():
            transitions.move(job.call, overdue_at=lost_at(timezone.now(), job.timeout))

    with suppress(DatabaseError, InterfaceError):
        await loop.in_thread(postpone)


def lost_at(now: datetime, timeout: float) -> datetime:
    return now + timedelta(seconds=timeout + GRACE_SECONDS)


async def _result(call: Call, outcome: Outcome) -> dict[str, Any]:
    if outcome.result is None:
        return {}
    if call.name in builtins.RUNNERS:
        return {"result_json": jsontext.dumps(outcome.result)}
    if outcome.size > settings.STUDIO_MAX_INLINE_CHARACTERS or outcome.whole_body is not None:
        return await loop.heavy(files.columns, call, outcome)  # Storing a file may wait for S3.
    return files.columns(call, outcome)


def _ending(call: Call, failure: Failure | None) -> dict[str, Any]:
    if failure is None:
        return call.ending(Status.SUCCEEDED)
    detail = "" if failure.message.startswith(failure.detail) else failure.detail
    if failure.unanswered and not call.repeatable:
        return outcome_unknown(call, failure.message, detail)
    message = failure.message
    if failure.code in ("result_too_large", "redirect") and not call.repeatable:
        message += " The call may have reached the server, so check before repeating it."
    return call.ending(Status.FAILED, failure.code, message, detail)


def outcome_unknown(call: Call, cause: str, detail: str = "") -> dict[str, Any]:
    message = f"{cause} The call may have run, so it is not sent again. Check before repeating it."
    return call.ending(Status.UNKNOWN, "outcome_unknown", message, detail)


def _store(ends: list[Ending]) -> list[None]:
    with write_transaction():
        transitions.end(ends)
        # A person's own account failing says nothing about the connector.
        connector_health.note(
            {c.version_id: end for c, end in ends if c.version_id and not c.uses_own_account}
        )
    return [None] * len(ends)


_store_together = Grouper(_store)
