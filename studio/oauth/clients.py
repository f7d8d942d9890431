"""MCP clients, known by a registration or by a document at their id. Neither is stored.

Anyone may register, so a registration is signed and handed back as the client's id.
"""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx
from django.core import signing
from django.core.exceptions import ValidationError
from django.utils.crypto import salted_hmac
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl

from connectors.egress import rules, urls
from connectors.egress.transport import AnyOrigin
from connectors.failures import Failure
from connectors.lib import config_cache, loop, text

SALT = "studio.oauth.client"
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# Any other scheme is taken to be an application's own, such as cursor://.
NOT_AN_APP = {"about", "blob", "data", "file", "ftp", "http", "javascript", "vbscript", "ws", "wss"}
MAX_ID_LENGTH, MAX_DOCUMENT_BYTES = 2000, 16_384


class Client(OAuthClientInformationFull):
    @property
    def name(self) -> str:
        return text.excerpt(" ".join((self.client_name or "An unnamed client").split()), 60)[:100]

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        return (requested_scope or "").split()  # None means anything: the agent sets the limits.

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A desktop client listens on whichever port is free."""
        if redirect_uri and redirect_uri.scheme == "http":
            for known in self.redirect_uris or ():
                if _without_port(known) == _without_port(redirect_uri):
                    return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def _without_port(uri: AnyUrl) -> tuple[object, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment


def _is_safe(uri: AnyUrl) -> bool:
    is_local = uri.scheme == "http" and uri.host in LOOPBACK
    return not uri.fragment and (is_local or uri.scheme not in NOT_AN_APP)


def register(asked: OAuthClientInformationFull) -> None:
    """Gives `asked` its id and, if it wants one, its secret."""
    if not all(map(_is_safe, asked.redirect_uris or ())):
        advice = "Use https, http on loopback, or the application's own scheme."
        raise RegistrationError("invalid_redirect_uri", advice)
    kept = {"client_id", "client_name", "redirect_uris", "token_endpoint_auth_method"}
    asked.client_id = signing.dumps(
        asked.model_dump(mode="json", include=kept), salt=SALT, compress=True
    ).replace(":", "~")
    if len(asked.client_id) > MAX_ID_LENGTH:
        raise RegistrationError("invalid_client_metadata", "The name or the URIs are too long.")
    asked.client_secret = asked.client_secret and _secret(asked.client_id)


def registered(client_id: str) -> Client | None:
    try:
        fields = signing.loads(client_id.replace("~", ":"), salt=SALT)
    except signing.BadSignature:
        return None
    is_public = fields["token_endpoint_auth_method"] == "none"
    secret = None if is_public else _secret(client_id)
    return Client(**fields | {"client_id": client_id, "client_secret": secret})


def _secret(client_id: str) -> str:
    return salted_hmac(f"{SALT}.secret", client_id, algorithm="sha256").hexdigest()


def is_address(client_id: str) -> bool:
    with suppress(ValidationError):
        urls.validate_url(client_id)
        return len(client_id) <= MAX_ID_LENGTH and urls.is_private_enough(client_id)
    return False


async def described_at(url: str) -> Client | None:
    """Anyone can name the address, so it may not be in an approved internal range either."""
    network = await loop.in_thread(lambda: config_cache.current().get(rules.load))
    request, body = httpx.Request("GET", url, headers={"Accept": "application/json"}), b""
    with suppress(Failure, TimeoutError, ValueError, httpx.RequestError):
        async with (
            asyncio.timeout(5),
            aclosing(AnyOrigin(replace(network, ranges=()))) as transport,
            aclosing(await transport.handle_async_request(request)) as response,
        ):
            async for chunk in response.aiter_raw():
                if len(body := body + chunk) > MAX_DOCUMENT_BYTES:
                    return None
        client = Client.model_validate_json(body)
        if response.status_code == 200 and client.client_id == url:
            client.redirect_uris = list(filter(_is_safe, client.redirect_uris or ()))
            return client
    return None
