"""What the rules say about a call. The strictest match wins, and a rule that fails never allows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.dispatch import receiver

from approvals.conditions import Answer, Conditions, Facts, MissingArgument
from approvals.models import Effect, Grant, Rule
from connectors.actions import asking_turned_on
from connectors.audit import log
from connectors.lib.config_cache import Snapshot


@dataclass(frozen=True)
class Verdict:
    effect: str = ""  # Empty if no rule has a say.
    why: str = ""
    asking: tuple[Rule, ...] = ()  # Each must be satisfied.


class Ruleset:
    """The rules about one tool of one agent."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules = rules
        self.unconditional = [rule for rule in rules if not rule.when]
        self._conditional = [rule for rule in rules if rule.when]

    @property
    def allowing(self) -> list[Rule]:
        return [rule for rule in self._rules if rule.then == Effect.ALLOW]

    def without(self, rule: Rule) -> "Ruleset":
        return Ruleset([each for each in self._rules if each != rule])

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions([rule.when for rule in self._conditional])

    def judge(self, facts: Callable[[], Facts]) -> Verdict:
        matches: list[tuple[Rule, Answer]] = [(rule, True) for rule in self.unconditional]
        if self._conditional and any(answers := self._conditions.answers(facts())):
            matches += [match for match in zip(self._conditional, answers, strict=True) if match[1]]
        return _strictest(matches) if matches else NO_SAY


NO_SAY = Verdict()


def effect_of(rule: Rule, answer: Answer) -> str:
    """What a rule does when its condition is true or has failed."""
    if answer is True or (rule.then == Effect.DENY and not isinstance(answer, MissingArgument)):
        return rule.then
    return Effect.ASK


def _strictest(matches: list[tuple[Rule, Answer]]) -> Verdict:
    for match in matches:
        if effect_of(*match) == Effect.DENY:
            return Verdict(Effect.DENY, _says(*match))
    if forcing := [match for match in matches if effect_of(*match) == Effect.ASK]:
        why = "\n".join(_says(*match) for match in forcing[:5])
        return Verdict(Effect.ASK, why, tuple(r for r, _ in forcing if r.then == Effect.ASK))
    return Verdict(Effect.ALLOW, _says(*matches[0]))


def _says(rule: Rule, answer: Answer) -> str:
    said = {"allow": "allows it", "ask": "asks", "deny": "denies it"}[effect_of(rule, answer)]
    if answer is not True:
        said += f", because it could not be checked ({answer})"
    return f"{rule} {said}: {rule.reason}" if rule.reason else f"{rule} {said}."


def about(snapshot: Snapshot, requester_id: int, tool_name: str) -> Ruleset:
    return Ruleset(
        [
            rule
            for owner in (None, requester_id)
            for rule in snapshot.get(_rules_of, owner)
            if rule.is_about(tool_name) and tool_name not in rule.suspended_for
        ]
    )


def _rules_of(_: Snapshot, requester_id: int | None) -> list[Rule]:
    return list(Rule.objects.filter(requester=requester_id).select_related("group"))


@receiver(asking_turned_on)
def _suspend(names: list[str], **_: Any) -> None:
    """Whoever turns asking on expects to be asked."""
    for rule in Rule.objects.filter(then=Effect.ALLOW).select_for_update():
        if matched := set(filter(rule.is_about, names)) - set(rule.suspended_for):
            rule.suspended_for = sorted({*rule.suspended_for, *matched})
            rule.save(update_fields=["suspended_for"])
    for grant in Grant.objects.lasting().filter(approval__tool_name__in=names, suspended=False):
        Grant.objects.filter(pk=grant.pk).update(suspended=True)
        log.record("suspended", grant)


def confirm(rule: Rule) -> None:
    rule.suspended_for = []
    rule.save(update_fields=["suspended_for"])
