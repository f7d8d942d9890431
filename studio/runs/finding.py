"""Searching and filtering runs and calls, for the staff's lists and for a person's own."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any, TypeVar
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.dateparse import parse_date

from approvals.models import Approval
from studio.accounts.models import Person
from studio.calls.models import Call, Run

Records = TypeVar("Records", bound=QuerySet[Any])  # Of calls or of runs.

MOST_WORDS = 5
PART_OF_AN_ID = re.compile(r"[0-9a-f-]{6,}", re.IGNORECASE)
_allowings = Approval.allowed_by.through.objects


def with_call(records: Records, matching: Q) -> Records:
    """The calls that match, or the runs that have such a call."""
    return records.filter(matching if records.model is Call else _has_call(matching))


def _has_call(matching: Q) -> Q:
    return Q(pk__in=Call.objects.filter(matching).values("run"))


def search(records: Records, typed: str) -> Records:
    """Each word must be in an id, in a tool's name or in a run's label."""
    # A run without a label is shown as "Run" and the end of its id.
    for word in re.sub(r"^Run (?=[0-9a-f]{8}$)", "", typed.strip()).split()[:MOST_WORDS]:
        if records.model is Run:
            own = Q(label__icontains=word) | _has_id(word, "id")
            records = records.filter(own | _has_call(_mentions(word)))
        else:
            records = records.filter(_mentions(word) | _has_id(word, "run_id"))
    return records


def _mentions(word: str) -> Q:
    if whole := _as_id(word):
        return Q(pk=whole) | Q(approval=whole)
    return Q(name__icontains=word) | Q(tool__icontains=word) | _has_id(word, "id")


def _has_id(word: str, column: str) -> Q:
    if whole := _as_id(word):
        return Q(**{column: whole})
    if not PART_OF_AN_ID.fullmatch(word):
        return Q()
    return Q(**{f"{column.replace('_', '__')}__icontains": word})


def _as_id(word: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(word)
    return None


def decided_by(person_id: int) -> Q:
    """The calls that the person allowed or denied, alone or as one of several."""
    ended = Approval.objects.filter(decided_by=person_id).values("pk")
    return Q(approval__in=ended.union(_allowings.filter(person=person_id).values("approval")))


def approvers(**of_approvals: Any) -> QuerySet[Person]:
    """Everyone who has allowed or denied such an approval."""
    approvals = Approval.objects.filter(**of_approvals)
    allowed = _allowings.filter(approval__in=approvals).values("person")
    return Person.objects.filter(Q(pk__in=approvals.values("decided_by")) | Q(pk__in=allowed))


class MomentField(forms.DateTimeField):
    """Pages ask for a day. A link can give an exact time."""

    widget = forms.DateInput({"type": "date"})

    def __init__(self, label: str, *, time_of_day: time) -> None:
        super().__init__(label=label, required=False)
        self.time_of_day = time_of_day

    def to_python(self, value: Any) -> Any:
        with suppress(ValueError):
            if value and (day := parse_date(value)):
                value = datetime.combine(day, self.time_of_day)
        moment = super().to_python(value)
        # Nearer than this to the ends of the calendar, a change of zone overflows.
        if moment and not 1 < moment.year < 9999:
            raise forms.ValidationError(self.error_messages["invalid"])
        return moment


class PeriodForm(forms.Form):
    """When a call was made or a run was started. Both ends count."""

    since = MomentField("From", time_of_day=time.min)
    until = MomentField("To", time_of_day=time.max)

    def narrow(self, records: Records) -> Records:
        if since := self.cleaned_data["since"]:
            records = records.filter(created_at__gte=since)
        if until := self.cleaned_data["until"]:
            records = records.filter(created_at__lte=until)
        return records

    @staticmethod
    def shortcuts() -> dict[str, str]:
        """A value of `since` for each."""
        days = {"Today": 0, "Past 7 days": 7, "Past 30 days": 30}
        return {name: str(timezone.localdate() - timedelta(ago)) for name, ago in days.items()}


class OwnRunsForm(PeriodForm):
    q = forms.CharField(
        label="Id, tool or label", required=False, widget=forms.SearchInput, max_length=200
    )
    approver = forms.ModelChoiceField(
        Person.objects.none(), label="Allowed or denied by", required=False, empty_label="Anyone"
    )

    def __init__(self, asked: Any, person: Person) -> None:
        super().__init__(asked)
        self.fields["approver"].queryset = approvers(person=person)  # type: ignore[attr-defined]

    def narrow(self, records: Records) -> Records:
        if approver := self.cleaned_data["approver"]:
            records = with_call(records, decided_by(approver.pk))
        return search(super().narrow(records), self.cleaned_data["q"])
