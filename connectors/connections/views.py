"""Connections: where a person connects, sees and disconnects each account or key of theirs."""

from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh
from rest_framework.exceptions import ValidationError
from yarl import URL

from connectors import catalog
from connectors.connections import actions
from connectors.failures import Failure
from connectors.lib.people import Person, person_of
from connectors.models import Connection, Connector, Discovery, Draft, Version
from connectors.signin import named_secrets


@dataclass(frozen=True)
class Offer:
    version: Version
    connection: Connection | None

    @property
    def host(self) -> str:
        return str(URL(self.version.url).host)

    @property
    def key_rows(self) -> list[dict[str, str]]:
        return self.version.signin_options.get("credentials", [])


@never_cache
@require_safe
@login_required
def connections(request: HttpRequest) -> HttpResponse:
    mine = {row.binding: row for row in Connection.objects.filter(person=request.user.pk)}
    unready = set(
        Discovery.objects.filter(error_code="needs_credential").values_list("pk", flat=True)
    )
    offers = [
        Offer(version, mine.pop(binding, None))
        for binding, version in catalog.personal_versions().items()
        if version.connector_id not in unready
    ]
    names = Connector.objects.in_bulk([row.connector_id for row in mine.values()])
    unused = [(row, names.get(row.connector_id)) for row in mine.values()]
    return render(request, "connections/connections.html", {"offers": offers, "unused": unused})


@require_POST
@login_required
@sensitive_post_parameters()
def connect(request: HttpRequest, version_id: UUID) -> HttpResponse:
    version = next((v for v in catalog.personal_versions().values() if v.pk == version_id), None)
    if version is None:
        raise Http404
    keys = [row["key"] for row in Offer(version, None).key_rows]
    if not keys:
        return _send_to_provider(request, version)
    try:
        values = [
            named_secrets.value_field().run_validation(value)
            for value in request.POST.getlist("value")
        ]
    except ValidationError:
        return _problem(request, "A key must be one line of plain ASCII. Copy it again.")
    if len(values) != len(keys) or not all(values):
        return _problem(request, "Fill in every value.")
    actions.save_keys(version, dict(zip(keys, values, strict=True)), by=person_of(request))
    messages.success(request, f"Your key for {version.connector} is saved.")
    return HttpResponseClientRefresh()


@never_cache
@login_required
def connect_for_test(request: HttpRequest, draft_id: UUID) -> HttpResponse:
    """Opened in a new tab from the set-up page, which must not lose what was typed."""
    draft = get_object_or_404(
        Draft, pk=draft_id, author=request.user.pk, signin__in=["oauth", "microsoft"]
    )
    if request.method == "POST":
        return _send_to_provider(request, draft)
    return render(request, "connections/for_test.html", {"host": URL(draft.url).host})


@never_cache
@require_GET
@login_required
def callback(request: HttpRequest, provider: str = "") -> HttpResponse:
    try:
        url = settings.STUDIO_URL + request.get_full_path()
        endpoint = actions.finish(request.GET.get("state", ""), url, by=person_of(request))
    except Failure as failure:
        messages.error(request, _said_to(person_of(request), failure))
    else:
        again = " Go back to the set-up page and test again." if isinstance(endpoint, Draft) else ""
        messages.success(request, f"Your account is connected.{again}")
    return redirect("connections")


@require_POST
@login_required
def disconnect(request: HttpRequest, connection_id: UUID) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=connection_id, person=request.user.pk)
    version = catalog.personal_versions(even_if_off=True).get(connection.binding)
    actions.disconnect(connection, version)
    messages.success(request, "Disconnected. Agents can no longer use it.")
    return redirect("connections")


@require_safe
def client_metadata(request: HttpRequest) -> JsonResponse:
    """Providers fetch this without signing in."""
    from connectors.signin import tokens  # The SDK is slow to import.

    return JsonResponse(tokens.client_metadata())


def _send_to_provider(request: HttpRequest, endpoint: Version | Draft) -> HttpResponse:
    try:
        # By script, because the content policy does not let a form lead to another site.
        return HttpResponseClientRedirect(actions.begin(endpoint, by=person_of(request)))
    except Failure as failure:
        return _problem(request, _said_to(person_of(request), failure))


def _problem(request: HttpRequest, message: str) -> HttpResponse:
    return render(request, "connections/problem.html", {"message": message})


def _said_to(user: Person, failure: Failure) -> str:
    return failure.detail if user.is_staff else failure.message
