"""A connector's state: what its set-up and the rules say now, and then its last check."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from connectors import actions, failures, policy
from connectors.egress import guard, rules, urls
from connectors.failures import Failure
from connectors.lib import config_cache
from connectors.lib.config_cache import Snapshot
from connectors.models import Connector, Version
from connectors.signin import METHODS


@dataclass(frozen=True)
class State:
    tone: str  # Of its badge.
    label: str
    detail: str = ""  # For staff. Only a state that needs attention has one.
    code: str = ""  # Of the failure, if it is one.
    found_at: datetime | None = None  # When a check or a call met that failure.


def of(connector: Connector) -> State:
    return of_all([connector])[0][1]


def of_all(connectors: Iterable[Connector]) -> list[tuple[Connector, State]]:
    """With rows from `with_health`, the number of queries does not grow."""
    rows, snapshot = list(connectors), config_cache.current()
    lacking = actions.missing_secrets([row.latest for row in rows])
    return [
        (row, _state(snapshot, row, missing)) for row, missing in zip(rows, lacking, strict=True)
    ]


def needing_attention() -> list[tuple[Connector, State]]:
    states = of_all(Connector.objects.with_health().filter(enabled=True))
    return [(connector, state) for connector, state in states if state.detail]


def _state(snapshot: Snapshot, connector: Connector, missing: list[str]) -> State:
    found = connector.discovery
    if not connector.enabled:
        return State("plain", "Switched off")
    try:
        _check_setup(snapshot, connector.latest, missing)
    except Failure as failure:
        return State("bad", failures.label(failure.code), failure.detail, failure.code)
    if (code := found.error_code) and code != "blocked_by_policy":  # That rule is gone.
        tone, label = "warn" if code == "not_connected" else "bad", failures.label(code)
        found_at = found.call_failed_at or found.checked_at
        return State(tone, label, found.error_detail or label, code, found_at)
    if found.has_news:
        return State("warn", "Tools changed", "Its server lists other tools than those saved.")
    if not connector.tools_reviewed:
        return State("warn", "Tools not reviewed")
    return State("good", "Ready") if found.checked_at else State("plain", "Not checked yet")


def _check_setup(snapshot: Snapshot, version: Version, missing: list[str]) -> None:
    """Raises the `Failure` that any call would meet, if that is known without the network."""
    if reason := policy.objection(snapshot, version):
        raise failures.blocked_by_policy(reason)
    if missing:
        raise failures.needs_credential(f"No value is stored for {', '.join(missing)}.")
    if METHODS[version.signin].needs_https:
        urls.require_https(version.url)
    guard.check_written_address(
        version.url, snapshot.get(rules.load), needs_privacy=version.needs_privacy
    )
