"""Everything needed to reach one server, loaded so that sending needs no query."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import httpx
from yarl import URL

from connectors import failures, policy
from connectors.egress import rules, urls
from connectors.failures import Advice
from connectors.kinds.webhook import signing
from connectors.lib.config_cache import Snapshot
from connectors.models import Endpoint
from connectors.signin import METHODS
from connectors.signin.base import Login, Secrets


@dataclass(frozen=True)
class Webhook:
    method: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Target:
    """Equal targets share connections. Any change of address, secret or rules opens new ones."""

    login: Login
    transport: str
    timeout: float
    webhook: Webhook | None = None
    needs_privacy: bool = False
    headers: dict[str, str] = field(default_factory=dict, hash=False)
    query: dict[str, str] = field(default_factory=dict, hash=False)
    address: str = ""  # See `Endpoint.address`.

    @classmethod
    def build(cls, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets) -> Self:
        """Raises a `Failure` if the policy blocks it or a credential is missing."""
        if reason := policy.objection(snapshot, endpoint):
            raise failures.blocked_by_policy(reason)
        method, options = METHODS[endpoint.signin], endpoint.signin_options
        if any(key not in secrets for key in method.secret_keys(options)):
            raise failures.needs_credential("The connector has no credential for this address.")
        if method.needs_https:
            urls.require_https(endpoint.url)
        webhook = (
            Webhook(endpoint.webhook["method"], signing.secret()) if endpoint.webhook else None
        )
        network = snapshot.get(rules.load)
        login = Login(
            method,
            endpoint.connector_id,
            endpoint.url,
            network,
            options,
            secrets,
            bool(webhook or endpoint.document),
            policy.blocked_hosts(snapshot, endpoint),
        )
        needs_privacy = method.id != "none" and not endpoint.allow_http
        return cls(
            login,
            endpoint.transport,
            endpoint.timeout,
            webhook,
            needs_privacy,
            endpoint.headers,
            endpoint.query,
            endpoint.address,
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
            *([self.webhook.secret] if self.webhook else []),
            *(urls.random_parts(self.url) if login.method.id == "none" else []),
        ]

    def without_address(self, text: str) -> str:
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
            text = text.replace(part, "[server]")
        return text

    @property
    def advice(self) -> Advice:
        login = self.login
        refused = login.method.refused_hint(login.options, login.url)
        return Advice(login.method.rejected_hint, refused, login.is_personal)

    @property
    def connect_timeout(self) -> float:
        """Less than the whole limit, so that failing to connect is known to have sent nothing."""
        return min(10, self.timeout * 0.8)
