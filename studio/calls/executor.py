"""The one executor: claim, gate again, sign in, send, store."""

import asyncio
import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import DatabaseError
from django.db.models import F
from django.utils import timezone

from connectors import catalog, jsontext, loop, revision
from connectors.failures import Failure
from connectors.mcp.calling import call_tool
from connectors.results import Outcome
from connectors.target import Target
from connectors.tools import Tool
from studio.calls import endings, gate, transitions
from studio.calls.grouping import Grouper, write_transaction
from studio.calls.models import Call, Status
from studio.refusal import Refusal

logger = logging.getLogger(__name__)

# How long past its time limit a running call may go unrecorded before it counts as lost.
GRACE_SECONDS = 20
Ending = tuple[Call, dict[str, Any]]


@dataclass(frozen=True)
class Job:
    call: Call
    tool: Tool
    target: Target


def execute(call_ids: list[str]) -> None:
    """Each call goes its own way on the event loop, so a slow one holds back no other."""
    if jobs := _claim(call_ids):
        loop.spawn(_perform_all(jobs), must_finish=True)


def _claim(call_ids: list[str]) -> list[Job]:
    """When this returns, the jobs' rows say `running` on disk, and no other worker has them."""
    jobs: list[Job] = []
    stopped: list[Ending] = []
    with write_transaction():
        queued = Call.objects.filter(pk__in=call_ids, status=Status.QUEUED)
        calls = list(queued.select_for_update(skip_locked=True))
        snapshot = revision.current()
        for call in calls:
            try:
                entry = gate.judge_again(snapshot, call)
                if entry.tool.ask and not call.approval_id:  # Asking was switched on since.
                    approval = gate.approval_for(call, entry)
                    approval.save(force_insert=True)
                    transitions.move(
                        call,
                        status=Status.WAITING,
                        approval=approval,
                        repeatable=False,
                        overdue_at=None,
                    )
                    endings.announce_after_commit([call.pk])
                    continue
                jobs.append(Job(call, entry.tool, snapshot.get(catalog.target, call.version_id)))
            except Refusal as refusal:
                stopped.append((call, call.ending(Status.REFUSED, refusal.code, refusal.message)))
            except Failure as failure:
                stopped.append((call, _columns(call, Outcome(failure=failure))))
        transitions.end(stopped)
        for timeout in {job.target.timeout for job in jobs}:
            ids = [job.call.pk for job in jobs if job.target.timeout == timeout]
            Call.objects.filter(pk__in=ids, status=Status.QUEUED).update(
                status=Status.RUNNING,
                attempts=F("attempts") + 1,
                overdue_at=timezone.now() + timedelta(seconds=timeout + GRACE_SECONDS),
            )
    for job in jobs:
        job.call.status, job.call.attempts = Status.RUNNING, job.call.attempts + 1
    return jobs


async def _perform_all(jobs: list[Job]) -> None:
    await asyncio.gather(*map(_perform, jobs))


async def _perform(job: Job) -> None:
    call, began = job.call, time.perf_counter()
    identity = (call.version_id, call.agent_id, call.person_id)
    try:
        outcome = await call_tool(
            job.target, identity, job.tool, call.arguments_json, repeatable=call.repeatable
        )
        columns = _columns(call, outcome)
    except Exception:
        logger.exception("Call %s broke the executor", call.pk)
        failure = Failure("internal_error", "Studio failed while making the call.", unanswered=True)
        columns = _columns(call, Outcome(failure=failure))
    columns["ms"] = round((time.perf_counter() - began) * 1000)
    # The answer exists only here, so ride out a restart of the database.
    for _ in range(GRACE_SECONDS):
        try:
            return await _store_together((call, columns))
        except DatabaseError:
            await asyncio.sleep(1)
    logger.error("The outcome of call %s could not be stored", call.pk)


def _columns(call: Call, outcome: Outcome) -> dict[str, Any]:
    failure = outcome.failure
    if failure is None:
        columns = call.ending(Status.SUCCEEDED)
    elif failure.unanswered and not call.repeatable:
        columns = outcome_unknown(call, failure.message, failure.detail)
    else:
        detail = "" if failure.detail == failure.message else failure.detail
        columns = call.ending(Status.FAILED, failure.code, failure.message, detail)
    if outcome.result is not None:
        columns["result_json"] = jsontext.dumps(outcome.result)
    return columns


def outcome_unknown(call: Call, cause: str, detail: str = "") -> dict[str, Any]:
    message = f"{cause} The call may have run, so it is not sent again. Check before repeating it."
    return call.ending(Status.UNKNOWN, "outcome_unknown", message, detail)


def _store(ends: list[Ending]) -> list[None]:
    with write_transaction():
        transitions.end(ends)
    return [None] * len(ends)


_store_together = Grouper(_store)
