"""Whether a call is denied, asks or goes ahead, once the gate has found nothing else against it.

In order: a rule that denies; a rule that asks or fails, or a changed tool; a rule that allows, or
a grant; the tool's switch.
"""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.utils import timezone

from approvals import conditions, rules
from approvals.models import Effect, Grant
from approvals.rules import Verdict, grants
from connectors.lib.config_cache import Snapshot
from studio.accounts.models import Person
from studio.agents.models import Agent
from studio.agents.toolset import AgentTool
from studio.calls.models import AUTOMATIC_RUN_IDLE, Call, Run

CHANGED = "The server changed this tool, and staff have not accepted the change yet."
BY_SWITCH = Verdict(Effect.ASK)


def judge(snapshot: Snapshot, agent: Agent, call: Call, agent_tool: AgentTool) -> Verdict:
    """Also notes on the call why, and whether that holds for as long as the configuration does."""
    ruleset = snapshot.get(rules.about, agent.pk, agent_tool.name)
    verdict = with_any_change(ruleset.judge(partial(facts, snapshot, agent, call)), agent_tool)
    call.judged_under = snapshot.stamp or ""
    if agent_tool.tool.ask and not verdict.effect:
        verdict = BY_SWITCH
        if not call.approval_id and (grant := _grant(snapshot, agent, call)):
            verdict = Verdict(Effect.ALLOW, f"A grant by {grant.granted_by} allows it.")
            call.judged_under = ""
    if not call.approval_id or verdict.effect == Effect.DENY:
        call.ruling = verdict.why
    return verdict


def with_any_change(by_rules: Verdict, agent_tool: AgentTool) -> Verdict:
    """A tool that its server has changed asks, unless a rule denies."""
    if not agent_tool.changed or by_rules.effect == Effect.DENY:
        return by_rules
    why = f"{CHANGED}\n{by_rules.why}" if by_rules.effect == Effect.ASK else CHANGED
    return replace(by_rules, effect=Effect.ASK, why=why)


def usually_asks(snapshot: Snapshot, agent_id: int, agent_tool: AgentTool) -> bool:
    """Conditions and grants aside, which depend on the call."""
    effects = {
        rule.then for rule in snapshot.get(rules.about, agent_id, agent_tool.name).unconditional
    }
    return agent_tool.changed or Effect.ASK in effects or (agent_tool.tool.ask and not effects)


def facts(snapshot: Snapshot, agent: Agent, call: Call) -> conditions.Facts:
    return {
        "args": conditions.arguments(call.arguments_json),
        "tool": call.name,
        "agent.slug": agent.slug,
        "agent.name": agent.name,
        **snapshot.get(_person_facts, call.person_id),
    }


def _person_facts(_: Snapshot, person_id: int | None) -> dict[str, Any]:
    person = Person.objects.filter(pk=person_id).first() if person_id else None
    return {
        "person.username": person.username if person else "",
        "person.email": person.email if person else "",
        "person.groups": [group.name for group in person.groups.all()] if person else [],
    }


def _grant(snapshot: Snapshot, agent: Agent, call: Call) -> Grant | None:
    if not agent.grant_minutes:
        return None
    found = grants.covering(snapshot, agent.pk, call.name, call.version_id, call.person_id)
    # One that was made while the limit was being lowered has not been shortened.
    earliest = timezone.now() - timedelta(minutes=agent.grant_minutes)
    found = [grant for grant in found if grant.created_at > earliest]
    run_id = call.run_id
    if not run_id and any(grant.run_id for grant in found):
        # Admission settles which automatic run it joins, and the worker then checks again.
        going_on = Run.objects.filter(
            going_on_in=call.conversation_id,
            call_count__lt=settings.STUDIO_MAX_RUN_CALLS,
            last_call_at__gt=timezone.now() - AUTOMATIC_RUN_IDLE,
        )
        run_id = going_on.values_list("pk", flat=True).first()  # type: ignore[assignment]
    return next((grant for grant in found if grant.run_id in (None, run_id)), None)
