"""Sending claimed calls on the event loop, and storing what came of them."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from connectors.egress import budget
from connectors.failures import Failure
from connectors.kinds.invocation import Outcome
from connectors.lib import jsontext, loop
from connectors.lib.database import ride_out_outage, write_transaction
from connectors.lib.grouping import Grouper
from studio.calls import builtins, log_context, spans, transitions
from studio.calls.executor import connector_health
from studio.calls.executor.jobs import Job, lost_at
from studio.calls.models import Call, Status
from studio.calls.results import files

logger = logging.getLogger(__name__)


async def perform_all(jobs: list[Job]) -> None:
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
    if not await ride_out_outage(lambda: _store_together((job, columns))):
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
        return call.ending_unknown(failure.message, detail)
    message = failure.message
    if failure.code in ("result_too_large", "redirect") and not call.repeatable:
        message += " The call may have reached the server, so check before repeating it."
    return call.ending(Status.FAILED, failure.code, message, detail)


def _store(ends: list[tuple[Job, dict[str, Any]]]) -> list[None]:
    # First, so that whoever hears of a call's end finds the states in step with it.
    connector_health.note(ends)
    with write_transaction():
        transitions.end([(job.call, columns) for job, columns in ends])
    return [None] * len(ends)


_store_together = Grouper(_store, writes=True)
