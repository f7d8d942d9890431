"""The `rules` of an agent or of the organisation, in a file."""

from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from rest_framework import serializers
from rest_framework.fields import get_error_detail

from approvals.models import Requester, Rule
from connectors import catalog
from connectors.importing.entries import ConfigEntry
from connectors.lib.validation import StrictSerializer
from studio.agents import doubts
from studio.config.entries import Report


class RuleEntry(StrictSerializer, serializers.ModelSerializer):
    group = serializers.CharField(required=False, max_length=150)

    class Meta:
        model = Rule
        fields = Rule.SETTINGS
        extra_kwargs = {"then": {"required": True}}


def apply(owner: Requester | None, entries: list[ConfigEntry], label: str, report: Report) -> bool:
    """Make these the owner's rules. One that is unchanged keeps its number and any suspension."""
    old = list(Rule.objects.filter(requester=owner).select_related("group"))
    suspended, changed = {name for rule in old for name in rule.suspended_for}, False
    names = catalog.tool_names()  # Once, because saving a rule empties their cache.
    for index, entry in enumerate(entries):
        try:
            rule = _unsaved(owner, entry)
        except ValidationError as error:
            raise serializers.ValidationError({"rules": {index: get_error_detail(error)}}) from None
        if same := next((each for each in old if describe(each) == describe(rule)), None):
            old.remove(rule := same)
        else:
            if rule.then == "allow":  # Rewording a rule does not confirm it.
                rule.suspended_for = sorted(filter(rule.is_about, suspended))
            rule.save()
            changed = True
        if rule.suspended_for:
            tools = ", ".join(rule.suspended_for)
            report.warnings.append(
                f"{label}: {rule} is suspended for {tools}. Confirm it in the admin."
            )
        report.warnings += [f"{label}: {doubt}" for doubt in doubts.about(rule, names)]
    for rule in old:
        rule.delete()
    return changed or bool(old)


def _unsaved(owner: Requester | None, entry: ConfigEntry) -> Rule:
    group = Group.objects.filter(name=entry.get("group", "")).first()
    if "group" in entry and group is None:
        message = f"There is no group named {entry['group']}. Give it a member under people."
        raise ValidationError({"group": message})
    rule = Rule(requester=owner, **entry | {"group": group})
    rule.clean()
    return rule


def describe(rule: Rule) -> dict[str, Any]:
    """Without what is as usual."""
    usual = Rule(then="")
    differing = [name for name in Rule.SETTINGS if getattr(rule, name) != getattr(usual, name)]
    return {
        name: str(value) if name in ("then", "group") else value
        for name in differing
        for value in [getattr(rule, name)]
    }
