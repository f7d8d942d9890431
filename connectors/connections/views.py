"""Connections: where a person connects, sees and disconnects each account or key of theirs."""

from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh, reswap, retarget
from rest_framework.exceptions import ValidationError
from yarl import URL

from connectors import catalog, signin
from connectors.connections import actions, offers
from connectors.failures import Failure
from connectors.lib.people import Person, person_of
from connectors.models import Connection, Connector, Draft, Version
from connectors.signin import named_secrets


@require_safe
@login_required
def connections(request: HttpRequest) -> HttpResponse:
    offered, others = offers.made_to(person_of(request))
    names = Connector.objects.in_bulk([row.connector_id for row in others])
    unused = [(row, names.get(row.connector_id)) for row in others]
    context = {"offers": offered.values(), "unused": unused}
    return render(request, "connections/connections.html", context)


@login_required
@sensitive_post_parameters()
def connect(request: HttpRequest, version_id: UUID) -> HttpResponse:
    """A GET has the card again, once its check has ended."""
    # The page may be from before a later version, which changed nothing about signing in.
    shown = Version.objects.filter(pk=version_id).defer("tools_json").first()
    if shown and not signin.personal_binding(shown):
        raise Http404
    offer = _offer(request, shown) if shown else None
    if offer is None:
        if request.method == "POST":
            message = "Nothing was connected, because staff have since changed that connector."
            messages.error(request, message)
        return HttpResponseClientRefresh()
    if request.method == "POST":
        return (
            _save_keys(request, offer)
            if offer.key_rows
            else _send_to_provider(request, offer.version)
        )
    if offer.is_being_checked:
        return HttpResponse(status=204)  # The page asks again.
    return render(request, "connections/card.html", {"offer": offer})


def _offer(request: HttpRequest, version: Version) -> offers.Offer | None:
    offered, _ = offers.made_to(person_of(request), only=version.connector_id)
    return offered.get(signin.personal_binding(version) or "")


def _save_keys(request: HttpRequest, offer: offers.Offer) -> HttpResponse:
    keys, version = [row["key"] for row in offer.key_rows], offer.version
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
    # Only its card is drawn again, because a key may be half typed in another.
    if (saved := _offer(request, version)) is None:
        return HttpResponseClientRefresh()
    card = render(request, "connections/saved.html", {"offer": saved})
    return reswap(retarget(card, "closest section"), "outerHTML")


@login_required
def connect_for_test(request: HttpRequest, draft_id: UUID) -> HttpResponse:
    """Opened in a new tab from the set-up page, which must not lose what was typed."""
    draft = get_object_or_404(
        Draft, pk=draft_id, author=request.user.pk, signin__in=["oauth", "microsoft"]
    )
    if request.method == "POST":
        return _send_to_provider(request, draft)
    return render(request, "connections/for_test.html", {"host": URL(draft.url).host})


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
    if (connection := Connection.objects.filter(pk=connection_id).first()) is None:
        message = "That connection was already gone. This page shows what is connected now."
        messages.info(request, message)
    elif connection.person_id != request.user.pk:
        raise Http404
    else:
        versions = catalog.personal_versions(even_if_off=True, only=connection.connector_id)
        actions.disconnect(connection, versions.get(connection.binding))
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
