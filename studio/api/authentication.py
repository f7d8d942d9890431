"""Agents use keys and people use tokens. Neither works where the other does."""

from typing import Any

from django.http import HttpRequest
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from studio.accounts.models import PersonalToken
from studio.agents import callers
from studio.agents.models import Key
from studio.refusal import Refusal


def bearer(request: HttpRequest | Request) -> str:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal("not_authenticated", "Send the header Authorization: Bearer <your key>.")
    return secret.strip()


def agent(request: HttpRequest) -> callers.Caller:
    secret = bearer(request)
    if secret.startswith(PersonalToken.PREFIX):
        raise Refusal("wrong_credential", "This needs an agent's key, not a personal token.")
    # Django's test client makes requests that have not been through our handler.
    return callers.identify(secret, getattr(request, "snapshot", None))


class AgentKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, callers.Caller]:
        return None, agent(request)


class PersonToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, PersonalToken]:
        secret = bearer(request)
        if secret.startswith((Key.PREFIX, Key.TOKEN_PREFIX)):
            raise Refusal(
                "wrong_credential",
                "An agent's key can never see or decide approvals. Use a personal token.",
            )
        usable = PersonalToken.objects.filter(revoked_at=None, person__is_active=True)
        token = (
            usable.select_related("person").filter(digest=PersonalToken.digest_of(secret)).first()
        )
        if token is None:
            raise Refusal("invalid_token", "This token is unknown or revoked.")
        return token.person, token


class KeyOrToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Any]:
        is_token = bearer(request).startswith(PersonalToken.PREFIX)
        return (PersonToken() if is_token else AgentKey()).authenticate(request)
