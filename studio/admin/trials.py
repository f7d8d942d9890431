"""Trying a rule on past calls before it is saved."""

from collections import Counter
from dataclasses import dataclass, field

from approvals import rules
from approvals.conditions import Answer, Conditions
from approvals.models import Rule
from connectors.lib import config_cache
from studio.calls import ruling
from studio.calls.models import Call
from studio.calls.results import files

MOST_SEARCHED, MOST_TRIED, MOST_SHOWN = 50_000, 1000, 20


@dataclass
class Trial:
    tried: int = 0
    matched: int = 0
    failed: Counter[str] = field(default_factory=Counter)  # By what the rule then does.
    examples: list[tuple[Call, Answer, str]] = field(default_factory=list)


def try_out(rule: Rule) -> Trial:
    """On the latest calls to its tools, with the people's groups as they are now."""
    calls = Call.objects.filter(**{"agent": rule.requester_id} if rule.requester_id else {})
    latest = calls.order_by("-pk").values_list("pk", "name", "version")[:MOST_SEARCHED]
    ids = [pk for pk, name, version in latest if version and rule.is_about(name)][:MOST_TRIED]
    found = Call.objects.filter(pk__in=ids).select_related("agent", "person").defer("result_json")
    trial, snapshot, condition = Trial(), config_cache.current(), Conditions([rule.when or "true"])
    found = found.exclude(arguments_json__startswith=f'{{"{files.NOTICE}":')  # Only an excerpt.
    for call in found.order_by("-pk").iterator(chunk_size=20):
        [answer] = condition.answers(ruling.facts(snapshot, call.agent, call))
        trial.tried += 1
        trial.matched += answer is True
        effect = rules.effect_of(rule, answer)
        if isinstance(answer, str):
            trial.failed[effect] += 1
        if answer and len(trial.examples) < MOST_SHOWN:
            trial.examples.append((call, answer, effect))
    return trial
