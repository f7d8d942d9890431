"""Trying a rule on past calls before it is saved."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from django.db.models import QuerySet

from approvals import history, rules
from approvals.conditions import Answer, Conditions, Facts
from approvals.models import Effect, Rule
from approvals.rules import Ruleset, Verdict
from connectors.lib import config_cache
from studio.agents import toolset
from studio.agents.models import Agent
from studio.agents.toolset import Toolset
from studio.calls import ruling
from studio.calls.models import Call
from studio.calls.results import files

MOST_SEARCHED, MOST_TRIED, MOST_SHOWN = 50_000, 1000, 20
STRICTNESS = ["", Effect.ALLOW, Effect.ASK, Effect.DENY]


class Example(NamedTuple):
    call: Call
    arguments: str
    answer: Answer
    verdict: Verdict  # It says why only if the rule does not have its way.


@dataclass
class Trial:
    tried: int = 0
    matched: int = 0
    overruled: int = 0  # Of those that it matches.
    failed: Counter[str] = field(default_factory=Counter)  # By what then happens.
    examples: list[Example] = field(default_factory=list)


def try_out(rule: Rule) -> Trial:
    """On the latest calls to its tools, with people's groups and all else as they are now."""
    trial, condition, others = Trial(), Conditions([rule.when or "true"]), _EverythingElse(rule)
    for call in _latest_calls(rule).iterator(chunk_size=20):
        facts = ruling.facts(others.snapshot, call.agent, call)
        [answer] = condition.answers(facts)
        trial.tried += 1
        if not answer:
            continue
        own = rules.effect_of(rule, answer)
        verdict = others.overrule(own, call, facts) or Verdict(own)
        if answer is True:
            trial.matched += 1
            trial.overruled += verdict.effect != own
        else:
            trial.failed[verdict.effect] += 1
        if len(trial.examples) < MOST_SHOWN:
            trial.examples.append(
                Example(call, history.preview(call.arguments_json), answer, verdict)
            )
    return trial


def _latest_calls(rule: Rule) -> QuerySet[Call]:
    calls = Call.objects.filter(**{"agent": rule.requester_id} if rule.requester_id else {})
    latest = calls.order_by("-pk").values_list("pk", "name", "version")[:MOST_SEARCHED]
    ids = [pk for pk, name, version in latest if version and rule.is_about(name)][:MOST_TRIED]
    found = Call.objects.filter(pk__in=ids).select_related("agent", "person").defer("result_json")
    found = found.exclude(arguments_json__startswith=f'{{"{files.NOTICE}":')  # Only an excerpt.
    return found.order_by("-pk")


class _EverythingElse:
    """What has a say in a call beside the rule on trial, whose saved form is left out."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.snapshot = rule, config_cache.current()
        self.rules, self.tools = cache(self._rules), cache(self._tools)

    def overrule(self, effect: str, call: Call, facts: Facts) -> Verdict | None:
        agent_tool = self.tools(call.agent).tools.get(call.name)
        if not (agent_tool and agent_tool.usable):
            verdict = Verdict(Effect.DENY, "The agent cannot use this tool at present.")
        else:
            ruleset = self.rules(call.agent_id, call.name)
            verdict = ruling.with_any_change(ruleset.judge(lambda: facts), agent_tool)
            if not verdict.effect and call.name in self.rule.suspended_for and agent_tool.tool.ask:
                verdict = Verdict(Effect.ASK, "This rule is suspended until it is confirmed.")
        return verdict if STRICTNESS.index(verdict.effect) > STRICTNESS.index(effect) else None

    def _rules(self, agent_id: int, tool_name: str) -> Ruleset:
        return self.snapshot.get(rules.about, agent_id, tool_name).without(self.rule)

    def _tools(self, agent: Agent) -> Toolset:
        """One that was never deployed has made its calls in the playground."""
        pins = toolset.deployed_pins(agent.deployment_id) or toolset.newest_pins(agent.pk)
        return toolset.of(self.snapshot, pins)
