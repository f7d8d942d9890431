"""The authorisation server for `/mcp`. The MCP SDK speaks the protocol, and asks `Provider`."""

from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings
from django.core import signing
from django.urls import reverse
from mcp.server.auth import provider as sdk
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.routes import cors_middleware
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.server.transport_security import RequestBodyLimitMiddleware
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from connectors.lib import loop
from studio.agents import callers
from studio.agents.models import ACCESS_SECONDS
from studio.oauth import clients, consents
from studio.oauth.clients import Client
from studio.oauth.models import Consent
from studio.oauth.views import SALT
from studio.refusal import Refusal


class Provider(sdk.OAuthAuthorizationServerProvider[Any, Any, Any]):
    def __init__(self, *, reads_documents: bool) -> None:
        # Only where a redirect is checked. Later, the code or the token names its client.
        self.reads_documents = reads_documents

    async def get_client(self, client_id: str) -> Client | None:
        if not clients.is_address(client_id):
            return clients.registered(client_id)
        if self.reads_documents:
            return await clients.described_at(client_id)
        return Client(client_id=client_id, token_endpoint_auth_method="none")

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        clients.register(client_info)

    async def authorize(self, client: Any, params: sdk.AuthorizationParams) -> str:
        if params.resource and not _is_ours(params.resource):
            raise sdk.AuthorizeError("invalid_target", f"Tokens are for {settings.STUDIO_URL}/mcp.")
        about = {"client_id": client.client_id, "client_name": client.name}
        signed = signing.dumps(params.model_dump(mode="json") | about, salt=SALT, compress=True)
        return settings.STUDIO_URL + reverse(
            "oauth-consent", settings.ROOT_URLCONF, query={"request": signed}
        )

    async def load_authorization_code(self, client: Any, authorization_code: str) -> Any:
        consent = await loop.in_thread(consents.with_code(authorization_code).first)
        return consent and sdk.AuthorizationCode(
            code=authorization_code, **_facts(consent, consents.CODE_LIFE)
        )

    async def exchange_authorization_code(self, client: Any, authorization_code: Any) -> OAuthToken:
        return _answer(await loop.in_thread(consents.redeem, authorization_code.code))

    async def load_refresh_token(self, client: Any, refresh_token: str) -> Any:
        consent = await loop.in_thread(consents.with_refresh_token(refresh_token).first)
        if consent is None:
            await loop.in_thread(consents.notice_reuse, refresh_token)
        return consent and Held(
            token=refresh_token, consent=consent, **_facts(consent, consents.REFRESH_LIFE)
        )

    async def exchange_refresh_token(
        self, client: Any, refresh_token: Any, scopes: Any
    ) -> OAuthToken:
        return _answer(await loop.in_thread(consents.refresh, refresh_token.token))

    async def load_access_token(self, token: str) -> Any:
        """Only for revoking it. `/mcp` checks tokens as it does keys."""

        def find() -> Consent | None:
            with suppress(Refusal):
                return Consent.objects.filter(key=callers.identify(token).key).first()
            return None

        consent = await loop.in_thread(find)
        return consent and Held(token=token, consent=consent, **_facts(consent, timedelta()))

    async def revoke_token(self, token: Any) -> None:
        await loop.in_thread(consents.withdraw, token.consent)


class Held(sdk.RefreshToken):
    consent: Any


def _facts(consent: Consent, life: timedelta) -> dict[str, Any]:
    return consent.request | {"expires_at": int((consent.renewed_at + life).timestamp())}


def _is_ours(resource: str) -> bool:
    with suppress(ValueError):
        return urlsplit(resource).hostname in settings.OWN_HOSTNAMES
    return False


def _answer(tokens: consents.Tokens | None) -> OAuthToken:
    if tokens is None:
        raise sdk.TokenError(
            "invalid_grant", "It was already used, or no longer holds. Sign in again."
        )
    return OAuthToken(access_token=tokens[0], refresh_token=tokens[1], expires_in=ACCESS_SECONDS)


async def _authorize(request: Request) -> Response:
    """Anyone can register a site, so an error is shown here rather than sent there."""
    response = await AuthorizationHandler(Provider(reads_documents=True)).handle(request)
    target = response.headers.get("location", "")
    if target.startswith("https:") and not target.startswith(
        f"{settings.STUDIO_URL}/oauth/consent/"
    ):
        said = dict(parse_qsl(urlsplit(target).query))
        return JSONResponse({key: said.get(key) for key in ("error", "error_description")}, 400)
    return response


def _open_to_pages(name: str, handler: Any) -> Route:
    return Route(
        f"/oauth/{name}", cors_middleware(handler.handle, ["POST"]), methods=["POST", "OPTIONS"]
    )


_provider = Provider(reads_documents=False)
_authenticator = ClientAuthenticator(_provider)
ROUTES = [
    Route("/oauth/authorize", _authorize),
    _open_to_pages(
        "register", RegistrationHandler(_provider, ClientRegistrationOptions(enabled=True))
    ),
    _open_to_pages("token", TokenHandler(_provider, _authenticator)),
    _open_to_pages("revoke", RevocationHandler(_provider, _authenticator)),
]
PATHS = {route.path for route in ROUTES}
application = RequestBodyLimitMiddleware(Router(ROUTES), 2**16)
