"""Signing in through an OpenID Connect provider. Authlib checks the state and the token."""

import logging
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods

from studio.accounts import identities
from studio.refusal import Refusal

logger = logging.getLogger(__name__)

VISIT = "single_sign_on"  # In the session, while the person is at the provider.
SESSION_LIFE = timedelta(hours=12)  # Groups are read again only at a sign-in.


@require_http_methods(["GET", "POST"])
def begin(request: HttpRequest) -> HttpResponse:
    """A signed-in POST links the provider's account to the person, instead of signing in."""
    page = LoginView(request=request)
    link_to = request.user.pk if request.method == "POST" else None
    provider = _provider()
    request.session[VISIT] = {"next": page.get_success_url(), "link_to": link_to}
    try:
        return provider.authorize_redirect(request, settings.STUDIO_URL + reverse("sso-callback"))
    except Exception as error:
        return _failed(request, error)


@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    provider, visit = _provider(), request.session.pop(VISIT, {})
    try:
        claims = _claims(provider, request)
    except Exception as error:  # Authlib, its JWT library and requests each have their own.
        return _failed(request, error)
    is_linking = request.user.is_authenticated and visit.get("link_to") == request.user.pk
    try:
        person = identities.person_for(claims, link_to=request.user if is_linking else None)  # type: ignore[arg-type]
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("account" if is_linking else "login")
    auth.login(request, person)
    request.session.set_expiry(timezone.now() + SESSION_LIFE)
    return redirect(visit.get("next", "inbox"))


def _claims(provider: Any, request: HttpRequest) -> identities.Claims:
    token = provider.authorize_access_token(request)
    claims = dict(token["userinfo"])  # The ID token's.
    wanted = {
        "email",
        *([settings.STUDIO_OIDC_GROUPS_CLAIM] if settings.STUDIO_OIDC_GROUPS else []),
    }
    if wanted - claims.keys() and "userinfo_endpoint" in provider.load_server_metadata():
        more = provider.userinfo(token=token)
        if more["sub"] == claims["sub"]:
            # An address and whether it is verified must come from the same place.
            own = {"email_verified": claims.get("email_verified")} if "email" in claims else {}
            claims = dict(more) | claims | own
    return claims


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.warning("Single sign-on failed: %r", error)
    messages.error(
        request, "Single sign-on did not succeed. Try again. Studio's log has the cause."
    )
    return redirect("login")


@cache
def _provider() -> Any:
    if not settings.STUDIO_OIDC_ISSUER:
        raise Http404
    from authlib.integrations.django_client import OAuth  # 10 MB, which only some need.

    options = {"scope": settings.STUDIO_OIDC_SCOPE, "code_challenge_method": "S256"}
    return OAuth().register(
        "provider",
        server_metadata_url=f"{settings.STUDIO_OIDC_ISSUER}/.well-known/openid-configuration",
        client_id=settings.STUDIO_OIDC_CLIENT_ID,
        client_secret=settings.STUDIO_OIDC_CLIENT_SECRET or None,
        client_kwargs=options | {"default_timeout": 10},
    )
