"""The filters beside the lists of runs and calls."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q
from django.http import HttpRequest
from django.utils.formats import localize
from django.utils.timezone import localtime

from connectors.models import Connector, Version
from studio.calls.models import ERRORS, UNEXPLAINED, Status
from studio.runs import finding


class CallFilter(admin.SimpleListFilter):
    def matching(self, value: str) -> Q:
        raise NotImplementedError

    def has_output(self) -> bool:
        return super().has_output() or self.value() is not None  # Or Django would not apply it.

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if (value := self.value()) is None:
            return queryset
        if value not in (str(choice) for choice, _ in self.lookup_choices):
            return queryset.none()
        return finding.with_call(queryset, self.matching(value))


class ByConnector(CallFilter):
    title = parameter_name = "connector"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Connector.objects.values_list("slug", "name")

    def matching(self, value: str) -> Q:
        return Q(version__in=Version.objects.filter(connector__slug=value))


class ByOutcome(CallFilter):
    title = parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        more = [("unexplained", "Unknown, with nothing recorded"), ("error", "Failed or unknown")]
        return Status.choices + more

    def matching(self, value: str) -> Q:
        return {"unexplained": UNEXPLAINED, "error": ERRORS}.get(value, Q(status=value))


class ByApprover(CallFilter):
    title = parameter_name = "approver"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(person.pk, str(person)) for person in finding.approvers()]

    def matching(self, value: str) -> Q:
        return finding.decided_by(int(value))


class ByDate(admin.ListFilter):
    title = "date"
    template = "calls/date_filter.html"

    def __init__(self, request: HttpRequest, params: Any, *args: Any) -> None:
        super().__init__(request, params, *args)
        ours = self.expected_parameters()
        self.asked = {name: value for name in ours if (value := params.pop(name, [""])[-1])}
        self.form = finding.PeriodForm(self.asked)
        # The form sends the search and the other filters again.
        self.kept = [(k, v) for k, v in request.GET.items() if k not in (*ours, "p", "e")]

    def has_output(self) -> bool:
        return True

    def expected_parameters(self) -> list[Any]:
        return list(finding.PeriodForm.base_fields)

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if not self.form.is_valid():
            raise IncorrectLookupParameters
        return self.form.narrow(queryset)

    def choices(self, changelist: Any) -> Iterator[Any]:
        offered: dict[str, dict[str, str]] = {"Any date": {}}
        offered |= {name: {"since": day} for name, day in self.form.shortcuts().items()}
        if self.asked not in offered.values():
            ends = (
                f"{self.form[name].label} {localize(localtime(self.form.cleaned_data[name]))}"
                for name in self.asked
            )
            offered[" ".join(ends)] = self.asked
        for name, query in offered.items():
            link = changelist.get_query_string(query, remove=self.expected_parameters())
            yield {"selected": query == self.asked, "query_string": link, "display": name}
