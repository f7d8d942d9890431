"""Everything needed to reach one server, loaded so that sending needs no query."""

from dataclasses import dataclass, field
from typing import Self

from connectors import failures
from connectors.egress.rules import Rules
from connectors.models import Endpoint
from connectors.signin import METHODS
from connectors.signin.base import Secrets
from connectors.vault.masking import Masker


@dataclass(frozen=True)
class Target:
    """Equal targets can share a session: any change of address, secret or rules opens a new one."""

    url: str
    transport: str
    timeout: float
    needs_privacy: bool
    rules: Rules
    sign_in_hint: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    masker: Masker = field(compare=False)

    @classmethod
    def build(cls, endpoint: Endpoint, secrets: Secrets, rules: Rules) -> Self:
        method = METHODS[endpoint.signin]
        if any(key not in secrets for key in method.secret_keys(endpoint.signin_options)):
            raise failures.needs_credential("The connector has no credential for this address.")
        return cls(
            url=endpoint.url,
            transport=endpoint.transport,
            timeout=endpoint.timeout,
            needs_privacy=bool(secrets) and not endpoint.allow_http,
            rules=rules,
            sign_in_hint=method.rejected_hint,
            headers=tuple(method.headers(endpoint.signin_options, secrets).items()),
            masker=Masker(secrets.values()),
        )
