"""Taking queued calls for this worker: gate each again, and commit `running` before it is sent."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import partial

from django.conf import settings
from django.utils import timezone

from approvals import actions as approvals
from approvals.models import Approval
from connectors import catalog, kinds
from connectors.failures import Failure
from connectors.kinds.invocation import Invocation, Outcome, SessionOwner
from connectors.lib import config_cache, loop, sql
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import write_transaction
from connectors.models import Version
from connectors.targets.target import Target
from studio.agents import callers
from studio.calls import builtins, gate, transitions
from studio.calls.executor import lanes, server_sessions
from studio.calls.executor.jobs import Job, lost_at
from studio.calls.messaging import announcements, dispatch
from studio.calls.messaging.progress import Relay
from studio.calls.models import Call, Status
from studio.calls.transitions import Ending
from studio.refusal import Refusal


def claim(call_ids: list[str]) -> list[Job]:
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
    send = partial(_send, snapshot, version, invocation)
    lane = lanes.lane(call.agent_id, version.connector_id, version.url)
    signed_with = agent_tool.pinned, invocation.connection_id
    return Job(call, version.timeout, send, progress, lane, (owner, version), *signed_with)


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


async def _send(snapshot: Snapshot, version: Version, invocation: Invocation) -> Outcome:
    try:
        # Not while claiming, which holds locks: the first time, this may wait for the secret store.
        target: Target | None = snapshot.peek(catalog.target, version.pk)
        if target is None:
            load = partial(snapshot.get, catalog.target, version.pk)
            target = await loop.in_thread(load, slow=True)
        assert target
    except Failure as failure:
        return Outcome(failure=failure)
    return await kinds.of(version).send(target, invocation)
