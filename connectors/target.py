"""Everything needed to reach one server, loaded so that sending needs no query."""

from dataclasses import dataclass, field
from typing import Self

from connectors import failures
from connectors.egress.rules import Rules
from connectors.models import Endpoint
from connectors.signin import METHODS
from connectors.signin.base import Secrets
from connectors.vault.masking import Masker
from connectors.webhooks import signing


@dataclass(frozen=True)
class Webhook:
    method: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Target:
    """Equal targets can share a session: any change of address, secret or rules opens a new one."""

    url: str
    transport: str
    webhook: Webhook | None
    timeout: float
    needs_privacy: bool
    rules: Rules
    sign_in_hint: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    masker: Masker = field(compare=False)

    @classmethod
    def build(cls, endpoint: Endpoint, secrets: Secrets, rules: Rules) -> Self:
        """Raises a `Failure` if a credential is missing. For a webhook, this reads the vault."""
        method = METHODS[endpoint.signin]
        if any(key not in secrets for key in method.secret_keys(endpoint.signin_options)):
            raise failures.needs_credential("The connector has no credential for this address.")
        webhook = (
            Webhook(endpoint.webhook["method"], signing.secret()) if endpoint.webhook else None
        )
        signed_in = method.headers(endpoint.signin_options, secrets)
        headers = {"user-agent": "connector-studio"} | {k.lower(): v for k, v in signed_in.items()}
        return cls(
            url=endpoint.url,
            transport=endpoint.transport,
            webhook=webhook,
            timeout=endpoint.timeout,
            needs_privacy=bool(secrets) and not endpoint.allow_http,
            rules=rules,
            sign_in_hint=method.rejected_hint,
            headers=tuple(headers.items()),
            masker=Masker([*secrets.values(), *([webhook.secret] if webhook else [])]),
        )

    @property
    def connect_timeout(self) -> float:
        """Less than the whole limit, so that failing to connect is known to have sent nothing."""
        return min(10, self.timeout * 0.8)
