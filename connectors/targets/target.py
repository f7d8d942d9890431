"""Everything needed to reach one server, loaded so that sending needs no query."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from uuid import UUID

import httpx
from django.conf import settings
from yarl import URL

from connectors import failures, policy
from connectors.egress import rules, urls
from connectors.egress.guard import Guard
from connectors.failures import Advice, Failure
from connectors.lib import text
from connectors.lib.config_cache import Snapshot
from connectors.models import Endpoint
from connectors.signin import METHODS
from connectors.signin.base import Login, Secrets
from connectors.signin.personal import AccountMethod


@dataclass(frozen=True)
class Target:
    """Equal targets share connections. Any change of address, secret or rules opens new ones."""

    login: Login
    transport: str
    timeout: float
    needs_privacy: bool = False
    headers: dict[str, str] = field(default_factory=dict, hash=False)
    query: dict[str, str] = field(default_factory=dict, hash=False)
    address: str = ""  # See `Endpoint.address`.

    @classmethod
    def build(
        cls,
        snapshot: Snapshot,
        endpoint: Endpoint,
        secrets: Secrets,
        *,
        is_plain_http: bool,
        **more: Any,
    ) -> Self:
        """Raises a `Failure`. `more` is for the fields of a subclass."""
        if reason := policy.objection(snapshot, endpoint):
            raise failures.blocked_by_policy(reason)
        method, options = METHODS[endpoint.signin], endpoint.signin_options
        if any(key not in secrets for key in method.secret_keys(options)):
            raise failures.needs_credential("The connector has no credential for this address.")
        if method.needs_https:
            urls.require_https(endpoint.url)
        network = snapshot.get(rules.load)
        login = Login(
            method,
            endpoint.connector_id,
            endpoint.url,
            network,
            options,
            secrets,
            is_plain_http,
            policy.blocked_hosts(snapshot, endpoint),
        )
        return cls(
            login,
            endpoint.transport,
            endpoint.timeout,
            endpoint.needs_privacy,
            endpoint.headers,
            endpoint.query,
            endpoint.address,
            **more,
        )

    @property
    def url(self) -> str:
        return self.login.url

    @cached_property
    def parsed_url(self) -> httpx.URL:
        return httpx.URL(self.url)

    @property
    def secrets(self) -> list[str]:
        """To mask."""
        login = self.login
        return [
            *login.method.to_mask(login.options, login.secrets),
            *(urls.random_parts(self.url) if login.method.id == "none" else []),
        ]

    def without_address(self, said: str) -> str:
        """Error pages quote the URL. Agents never get it, and its path can be a secret."""
        url = URL(self.url)
        parts = {
            self.url,
            url.raw_authority,
            url.raw_host,
            url.raw_path,
            url.path,
            url.raw_query_string,
        }
        # Anything shorter, such as /mcp, says nothing and could be part of an ordinary word.
        for part in sorted(
            (part for part in parts if part and len(part) > 5), key=len, reverse=True
        ):
            said = said.replace(part, "[server]")
        return said

    @property
    def advice(self) -> Advice:
        login = self.login
        refused = login.method.refused_hint(login.options, login.url)
        return Advice(login.method.rejected_hint, refused, login.is_personal)

    @property
    def connect_timeout(self) -> float:
        """Less than the whole limit, so that failing to connect is known to have sent nothing."""
        return min(10, self.timeout * 0.8)

    async def check_address(self) -> None:
        """Raises a `Failure` if the name is unknown or the rules refuse it. Nothing is dialled."""
        guard = Guard(self.url, self.login.rules, needs_privacy=self.needs_privacy)
        try:
            async with asyncio.timeout(settings.STUDIO_TEST_SECONDS):
                await guard.first_address()
        except TimeoutError:
            raise failures.unreachable(str(guard.url.host), "the name was not found") from None

    async def check_connected(self, connection_id: UUID | None) -> None:
        """Without an account, a test goes as far as it can: it finds the provider."""
        login = self.login
        if not login.is_personal or connection_id:
            return
        detail = (
            "Each person uses their own key. Enter yours to test with, here or under Connections."
        )
        if isinstance(login.method, AccountMethod):
            try:
                async with asyncio.timeout(settings.STUDIO_TEST_SECONDS):
                    issuer = text.excerpt((await login.method.provider(login)).issuer, 200)
            except TimeoutError:
                raise failures.timeout(settings.STUDIO_TEST_SECONDS, unanswered=False) from None
            detail = f"People sign in at {issuer}. Going further needs a connected account."
        raise Failure("not_connected", failures.not_connected().message, detail)
