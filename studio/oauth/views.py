"""What tells a client where to sign in, and the page on which a person picks an agent."""

from typing import Any
from urllib.parse import urlsplit

from csp.decorators import csp_replace
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from mcp.server.auth.provider import construct_redirect_uri

from studio.agents.models import Agent, Key
from studio.oauth import clients, consents

SALT = "studio.oauth.request"
REQUEST_SECONDS = 30 * 60
PUBLIC = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}


def origin(request: HttpRequest) -> str:
    """A client checks that the resource is the URL that it used, which may say localhost."""
    host = request.META.get("HTTP_HOST", "")
    name, _, port = host.rpartition(":")
    is_local = urlsplit(settings.STUDIO_URL).hostname in ("127.0.0.1", "localhost", "::1")
    if is_local and name in clients.LOOPBACK and port.isdecimal():
        return f"{urlsplit(settings.STUDIO_URL).scheme}://{host}"
    return settings.STUDIO_URL


def challenge(request: HttpRequest) -> str:
    return f'Bearer resource_metadata="{origin(request)}/.well-known/oauth-protected-resource/mcp"'


@require_http_methods(["GET", "HEAD", "OPTIONS"])
def resource(request: HttpRequest) -> JsonResponse:
    about = {"resource": f"{origin(request)}/mcp", "resource_name": "Connector Studio"}
    return JsonResponse(about | {"authorization_servers": [settings.STUDIO_URL]}, headers=PUBLIC)


@require_http_methods(["GET", "HEAD", "OPTIONS"])
def authorization_server(request: HttpRequest) -> JsonResponse:
    url, methods = settings.STUDIO_URL, ["none", "client_secret_post", "client_secret_basic"]
    about = {
        "issuer": url,
        "authorization_endpoint": f"{url}/oauth/authorize",
        "token_endpoint": f"{url}/oauth/token",
        "registration_endpoint": f"{url}/oauth/register",
        "revocation_endpoint": f"{url}/oauth/revoke",
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "client_id_metadata_document_supported": True,
    }
    return JsonResponse(about, headers=PUBLIC)


class ChoiceForm(forms.Form):
    def __init__(self, person_id: Any, data: Any) -> None:
        super().__init__(data)
        self.agents = (
            Agent.objects.usable_by(person_id).filter(enabled=True).exclude(deployment=None)
        )
        self.fields["agent"] = forms.ModelChoiceField(self.agents)


@require_http_methods(["GET", "POST"])
@login_required
@csp_replace({"form-action": None})  # Browsers apply it to the redirect to the client, too.
def consent(request: HttpRequest) -> HttpResponse:
    try:
        asked = signing.loads(request.GET.get("request", ""), salt=SALT, max_age=REQUEST_SECONDS)
    except signing.BadSignature:
        return render(request, "oauth/expired.html", status=400)
    form = ChoiceForm(request.user.pk, request.POST or None)
    if "refuse" in request.POST:
        return _back_to_client(asked, error="access_denied")
    if form.is_valid():
        code = consents.give(request.user, form.cleaned_data["agent"], asked)  # type: ignore[arg-type]
        return _back_to_client(asked, code=code)
    target = urlsplit(asked["redirect_uri"])
    context = {
        "form": form,
        "client_name": asked["client_name"],
        "publisher": clients.is_address(asked["client_id"])
        and urlsplit(asked["client_id"]).hostname,
        "site": target.scheme == "https" and target.hostname,
    }
    return render(request, "oauth/consent.html", context)


def _back_to_client(asked: dict[str, Any], **answer: str) -> HttpResponse:
    # Not Django's redirect, which refuses an application's own scheme.
    url = construct_redirect_uri(asked["redirect_uri"], **answer, state=asked["state"])
    return HttpResponse(status=302, headers={"Location": url})


@require_POST
@login_required
def disconnect(request: HttpRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(Key, pk=key_id, person=request.user.pk, by_sign_in=True)
    if key.revoked_at:
        messages.info(request, "That client was already disconnected.")
    else:
        key.revoke()
        messages.success(request, "Disconnected. Its next call is refused.")
    return redirect("account")
