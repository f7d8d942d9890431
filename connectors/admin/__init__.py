from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.html import format_html

from connectors import health, kinds
from connectors.admin import importing, library, network, policy, setup, testing, versions  # noqa: F401  (they register)
from connectors.audit.history import AuditedAdmin
from connectors.models import Connector


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("attention", "Needs attention")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() != "attention":
            return queryset
        return queryset.filter(pk__in=[row.pk for row, _ in health.needing_attention()])


@admin.register(Connector)
class ConnectorAdmin(AuditedAdmin):
    list_display = ["name", "slug", "kind_label", "current", "state"]
    list_filter = [StateFilter]
    change_list_template = "connectors/list.html"
    search_fields = ["name", "slug"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connector]:
        return Connector.objects.with_health()

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page = super().get_changelist_instance(request)
        for connector, state in health.of_all(page.result_list):
            vars(connector)["shown_state"] = state
        return page

    @admin.display(description="kind", ordering="kind")
    def kind_label(self, connector: Connector) -> str:
        return kinds.of(connector).label

    @admin.display
    def state(self, connector: Connector) -> str:
        state = vars(connector)["shown_state"]
        return format_html('<span class="badge {}">{}</span>', state.tone, state.label)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        return setup.Page.as_view()(request, connector_id=object_id)

    def get_urls(self) -> list[URLPattern]:
        views = [
            ("import/", importing.Import, "import"),
            ("test/", testing.StartTest, "test"),
            ("test/<uuid:draft_id>/", testing.TestOutcome, "outcome"),
            ("<uuid:connector_id>/test/", testing.StartTest, "test"),
            ("<uuid:connector_id>/test/<uuid:draft_id>/", testing.TestOutcome, "outcome"),
            ("guide/<uuid:draft_id>/", testing.GuideSoFar, "guide"),
            ("<uuid:connector_id>/guide/<uuid:draft_id>/", testing.GuideSoFar, "guide"),
            ("role/", testing.RoleSetup, "role"),
            ("<uuid:connector_id>/role/", testing.RoleSetup, "role"),
            ("<uuid:connector_id>/state/", setup.State, "state"),
            ("<uuid:connector_id>/switch/", setup.Switch, "switch"),
            ("<uuid:connector_id>/versions/", versions.Versions, "versions"),
        ]
        return [
            path(route, self.admin_site.admin_view(view.as_view()), name=f"connector_{name}")
            for route, view, name in views
        ] + super().get_urls()
