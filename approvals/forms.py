from typing import Any

from django import forms

from approvals.models import MAX_NOTE_LENGTH


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[("allow", "allow"), ("deny", "deny")])
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    grant = forms.RegexField(r"^(run|[0-9]{1,6})\Z", required=False)

    def choices(self) -> dict[str, Any]:
        """For `actions.decide`."""
        data = self.cleaned_data
        grant = int(data["grant"]) if data["grant"].isdecimal() else data["grant"] or None
        return {"allow": data["decision"] == "allow", "note": data["note"], "grant": grant}
