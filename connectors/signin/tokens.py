"""OAuth's requests, made by the MCP SDK through the network guard."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import httpx2
from django.conf import settings
from mcp.client import oauth
from yarl import URL

from connectors import failures
from connectors.egress import urls
from connectors.egress.for_sdk import SdkTransport
from connectors.failures import Failure
from connectors.lib import text
from connectors.signin.base import Credential, Login, redirect_uri
from connectors.vault.masking import Masker

CLIENT_NAME = "Connector Studio"
TIMEOUT_SECONDS = 15
steps = oauth.OAuthSteps()


@dataclass(frozen=True)
class Provider:
    """Plain data, so that it can be kept with a credential."""

    issuer: str
    token_endpoint: str
    scopes: list[str]
    authorization_endpoint: str | None = None
    client_id: str | None = field(default=None, repr=False)
    client_secret: str | None = field(default=None, repr=False)
    client_auth: str | None = "client_secret_post"
    token_params: dict[str, str | None] = field(default_factory=dict)
    authorization_params: dict[str, str | None] = field(default_factory=dict)
    discovered: str | None = None  # As JSON. Without it, no resource indicator is sent.


async def for_client(login: Login, provider: Provider) -> Credential:
    context = _context(login, provider)
    with _translated(login):
        found = await steps.request_tokens(
            context,
            _discovery(provider),
            context.settings.client,
            provider.scopes,
            grant_type="client_credentials",
        )
    return Credential({"token": found.access_token}, found.expires_at, found.issued_at)


async def discover(login: Login, scopes: list[str] | None) -> Provider:
    challenge = None
    if login.is_plain_http:  # Finding out by a request, as for an MCP server, would call it.
        metadata = URL(login.url).with_path(
            f"/.well-known/oauth-protected-resource{URL(login.url).path}"
        )
        challenge = oauth.Challenge(
            server_url=login.url, params={"resource_metadata": str(metadata)}
        )
    context = _context(login, None, challenge=challenge, scopes=scopes)
    with _translated(login, while_discovering=True):
        found = await steps.discover(context)
        chosen = await steps.select_scopes(context, found)
    server = found.authorization_server
    return Provider(
        issuer=server.issuer,
        token_endpoint=server.token_endpoint,
        authorization_endpoint=server.authorization_endpoint,
        scopes=chosen,
        client_id=login.secrets.get("client_id"),
        client_secret=login.secrets.get("client_secret"),
        client_auth=None,
        discovered=found.model_dump_json(),
    )


async def begin(login: Login, provider: Provider) -> tuple[str, str, str]:
    """Where to send the person, the `state` that they will come back with, and what to keep."""
    # The browser goes there, not Studio, so the network guard never sees this address.
    _check_policy(login, page := provider.authorization_endpoint or provider.token_endpoint)
    urls.require_https(page)
    _check_policy(login, provider.token_endpoint)
    context, discovery = _context(login, provider), _discovery(provider)
    with _translated(login, while_discovering=True):
        client = await steps.get_client(context, discovery, provider.scopes)
        pending = await steps.start_authorization(context, discovery, client, provider.scopes)
    return pending.url, pending.state, _keep(provider, pending.model_dump_json())


async def finish(login: Login, kept: str, callback_url: str) -> Credential:
    provider, pending = _restore(login, kept)
    with _translated(login):
        found = await steps.finish_authorization(
            _context(login, provider),
            oauth.PendingAuthorization.model_validate_json(pending),
            callback_url,
        )
    return _credential(provider, found)


async def refresh(login: Login, previous: Credential) -> Credential:
    provider, kept = _restore(login, previous.state)
    with _translated(login):
        found = await steps.refresh(
            _context(login, provider), oauth.Tokens.model_validate_json(kept)
        )
    return _credential(provider, found)


async def revoke(login: Login, credential: Credential) -> None:
    """As a courtesy. Studio forgets the token whatever the provider says."""
    with suppress(oauth.OAuthError, Failure):
        provider, kept = _restore(login, credential.state)
        await steps.revoke(_context(login, provider), oauth.Tokens.model_validate_json(kept))


def client_metadata() -> dict[str, Any]:
    """A client ID metadata document: its own address is Studio's client ID."""
    return {
        "client_id": f"{settings.STUDIO_URL}/connections/client.json",
        "client_name": CLIENT_NAME,
        "client_uri": settings.STUDIO_URL,
        "redirect_uris": [f"{redirect_uri()}cimd/"],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }


def _credential(provider: Provider, found: oauth.Tokens) -> Credential:
    # Without a refresh token there is nothing better to do than to use it until it is rejected.
    expires_at = found.expires_at if found.refresh_token else None
    kept = _keep(provider, found.model_dump_json(exclude={"extra"}))
    return Credential({"token": found.access_token}, expires_at, found.issued_at, kept)


def _keep(provider: Provider, more: str) -> str:
    return json.dumps([asdict(provider) | {"client_secret": None}, more])


def _restore(login: Login, kept: str) -> tuple[Provider, str]:
    """With the app's secret as it is now, so that rotating it signs nobody out."""
    provider, more = json.loads(kept)
    if provider["client_id"] != login.secrets.get("client_id"):
        raise failures.not_connected()  # It was for another app.
    return Provider(**provider | {"client_secret": login.secrets.get("client_secret")}), more


def _discovery(provider: Provider) -> oauth.Discovery:
    if provider.discovered:
        return oauth.Discovery.model_validate_json(provider.discovered)
    server = oauth.AuthorizationServerMetadata(
        issuer=provider.issuer,
        token_endpoint=provider.token_endpoint,
        authorization_endpoint=provider.authorization_endpoint,
        code_challenge_methods_supported=("S256",),  # Entra ID has it, and does not say so.
    )
    return oauth.Discovery(authorization_server=server, resource="")


def _context(
    login: Login, provider: Provider | None, challenge: oauth.Challenge | None = None, **chosen: Any
) -> oauth.StepContext:
    # Each provider gets its own return address, so that one cannot pass off another's answer.
    chosen["redirect_uri"] = f"{redirect_uri()}{{issuer_hash}}/"
    if provider and provider.client_id:
        no_resource: dict[str, str | None] = {} if provider.discovered else {"resource": None}
        chosen |= {
            "client": oauth.RegisteredClient(
                issuer=provider.issuer,
                client_id=provider.client_id,
                client_secret=provider.client_secret,
                token_endpoint_auth_method=provider.client_auth,
            ),
            "redirect_uri": redirect_uri(),
            "allow_fixed_redirect_uri": True,
            "token_params": provider.token_params | no_resource,
            "authorization_params": provider.authorization_params | no_resource,
        }

    async def check(request: httpx2.Request) -> None:
        _check_policy(login, url := str(request.url))
        # The provider's metadata can put any endpoint anywhere, and each is sent the app's secret.
        if (
            provider
            and provider.client_secret
            and urls.origin(url) != urls.origin(provider.token_endpoint)
        ):
            raise failures.needs_credential("The client secret goes only to the token's host.")

    return oauth.StepContext(
        server_url=login.url,
        # The guard is what insists on https.
        settings=oauth.ServerSettings(
            token_timeout=TIMEOUT_SECONDS, allow_insecure_http=True, **chosen
        ),
        client_name=CLIENT_NAME,
        client_metadata_url=client_metadata()["client_id"]
        if settings.STUDIO_URL.startswith("https:")
        else None,
        http_client_factory=lambda: httpx2.AsyncClient(
            transport=SdkTransport(login.rules), trust_env=False, event_hooks={"request": [check]}
        ),
        challenge=challenge,
    )


def _check_policy(login: Login, url: str) -> None:
    for pattern, reason in login.blocked_hosts:
        if urls.host_matches(pattern, url):
            raise failures.blocked_by_policy(reason)


@contextmanager
def _translated(login: Login, *, while_discovering: bool = False) -> Iterator[None]:
    """The SDK's errors as ours. A provider's description is left out: it can quote a secret."""
    try:
        yield
    except oauth.OAuthError as error:
        failure = _failure(error, while_discovering)
        mask = Masker(login.secrets.values()).text
        raise Failure(
            failure.code, mask(failure.message), text.excerpt(mask(failure.detail))
        ) from None


def _failure(error: oauth.OAuthError, while_discovering: bool) -> Failure:
    code = error.error_code or "no code"
    if error.reason == "timeout":
        return Failure(
            "timeout", f"The sign-in provider did not answer within {TIMEOUT_SECONDS} s."
        )
    if error.reason == "network_error":
        return Failure("unreachable", "The connection to the sign-in provider broke.", f"{error}.")
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return failures.needs_credential(
            f"{error.issuer} does not let Studio register itself. Register an app there, with the "
            f"redirect URI {redirect_uri()}."
        )
    if while_discovering:
        message = "The server's sign-in provider could not be found or used."
        return Failure("oauth_unavailable", message, f"{message} {str(error).split('. ')[0]}.")
    if isinstance(error, oauth.AuthorizationRequiredError):
        return failures.not_connected()
    if error.reason in ("client_rejected", "token_request_refused") and error.error_code:
        message = f"The token endpoint refused Studio's client ({code})."
        return Failure(
            "client_rejected", message, f"{message} Check the client ID, the secret and the scope."
        )
    if isinstance(error, oauth.AuthorizationFailedError) and error.reason != "invalid_response":
        return Failure(
            "not_connected", f"Signing in did not finish ({error.error_code or error.reason})."
        )
    status = error.response.status_code if error.response is not None else 200
    message = f"The token endpoint returned no token (HTTP {status})."
    return Failure("no_token", message, f"{message} Check the token URL.")
