"""The organisation's policy: which connectors may be used at all."""

from connectors.egress import urls
from connectors.lib.config_cache import Snapshot
from connectors.models import Endpoint, PolicyRule
from connectors.signin import METHODS


def objection(snapshot: Snapshot, endpoint: Endpoint) -> str | None:
    """Why the policy blocks this endpoint, or None. A rule matches when all that it sets does."""
    rules = snapshot.get(_rules)
    # A block also covers where the credential is exchanged. Only the server needs allowing.
    contacted = [endpoint.url, *METHODS[endpoint.signin].other_urls(endpoint.signin_options)]
    contacted += filter(None, [endpoint.document_url])
    for rule in rules:
        if rule.effect == "block" and any(_matches(rule, endpoint, url) for url in contacted):
            return rule.reason
    allowing = [rule for rule in rules if rule.effect == "allow"]
    if allowing and not any(_matches(rule, endpoint, endpoint.url) for rule in allowing):
        return "It is not among the connectors that the policy allows."
    return None


def blocked_hosts(snapshot: Snapshot, endpoint: Endpoint) -> tuple[tuple[str, str], ...]:
    """Patterns and reasons, for the sign-in providers that only the server can name."""
    return tuple(
        (rule.host, rule.reason)
        for rule in snapshot.get(_rules)
        if rule.effect == "block" and _is_about(rule, endpoint)
    )


def _rules(_: Snapshot) -> list[PolicyRule]:
    return list(PolicyRule.objects.order_by("pk"))


def _matches(rule: PolicyRule, endpoint: Endpoint, url: str) -> bool:
    return _is_about(rule, endpoint) and urls.host_matches(rule.host, url)


def _is_about(rule: PolicyRule, endpoint: Endpoint) -> bool:
    return rule.signin in ("", endpoint.signin) and rule.connector_id in (
        None,
        endpoint.connector_id,
    )
