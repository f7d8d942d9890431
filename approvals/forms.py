from typing import Any
from uuid import UUID

from django import forms
from django.http import QueryDict

from approvals.models import MAX_NOTE_LENGTH


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[("allow", "allow"), ("deny", "deny")])
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    grant = forms.RegexField(r"^(run|[0-9]{1,6})\Z", required=False)

    @classmethod
    def among_several(cls, sent: QueryDict, approval_id: UUID) -> "DecisionForm":
        """A card keeps its own note and grant. The shared note only ever explains a denial."""
        decision = sent.get("decision")
        shared = sent.get("note") if decision == "deny" else ""
        note = sent.get(f"note-{approval_id}", "").strip() or shared
        return cls({"decision": decision, "note": note, "grant": sent.get(f"grant-{approval_id}")})

    def choices(self) -> dict[str, Any]:
        """For `actions.decide`."""
        data = self.cleaned_data
        grant = int(data["grant"]) if data["grant"].isdecimal() else data["grant"] or None
        return {"allow": data["decision"] == "allow", "note": data["note"], "grant": grant}
