"""Who must allow a call: how many people, from which groups, and who may not."""

from collections.abc import Iterable

from django.contrib.auth.models import Group

from approvals.models import Approval, Need, Rule
from connectors.lib.people import Person


def of(rules: Iterable[Rule]) -> list[Need]:
    """Unsaved. None at all means any one of the usual people."""
    counts: dict[Group | None, int] = {}
    for rule in rules:
        counts[rule.group] = max(rule.approvers, counts.get(rule.group, 0))
    if counts.get(None) == 1:  # Any other need satisfies this one too.
        del counts[None]
    return [Need(group=g, group_name=g.name if g else "", count=n) for g, n in counts.items()]


def are_met(needs: Iterable[Need], approval: Approval, *, excluded: int | None) -> bool:
    people = [person for person in approval.allowed_by.all() if person.pk != excluded]
    return all(sum(map(need.counts, people)) >= need.count for need in needs)


def objection(approval: Approval, person: Person) -> str | None:
    """Why this person, who may see the approval, cannot allow it."""
    if approval.excluded == person.pk:
        return "The run is for you, so someone else must allow this call."
    if approval.for_groups_only and not approval.needs.filter(group__user=person).exists():
        return f"This call needs {approval.needs_text}, and you are not a member."
    return None
