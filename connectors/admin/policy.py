from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from connectors.audit.history import AuditedAdmin
from connectors.models import PolicyRule
from connectors.signin import METHODS


@admin.register(PolicyRule)
class PolicyRuleAdmin(AuditedAdmin):
    list_display = ["__str__", "reason"]
    list_select_related = ["connector"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "signin":
            choices = [("", "Any"), *((method.id, method.label) for method in METHODS.values())]
            return forms.ChoiceField(label="Sign-in method", choices=choices, required=False)
        return super().formfield_for_dbfield(db_field, request, **kwargs)
