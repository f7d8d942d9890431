"""Keeping a connector's state in step with how its calls go."""

from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from connectors.models import Discovery

# Failures of the connector, as opposed to those of one call or one person.
FAILING = {
    *("address_refused", "certificate_untrusted", "client_rejected", "credentials_rejected"),
    *("needs_credential", "no_token", "not_mcp", "redirect", "role_not_assumed", "unreachable"),
    "server_error",
}
RECHECK_SECONDS = 30  # Another process may have noted otherwise since.
_noted: dict[UUID, tuple[str, float]] = {}


def note(endings: dict[UUID, dict[str, Any]]) -> None:
    """`endings` has the last call's columns for each version. It writes only on a change."""
    now = timezone.now()
    for version_id, columns in sorted(endings.items()):
        code = columns["error_code"]
        if code and code not in FAILING:
            continue
        last_code, until = _noted.get(version_id, (None, 0))
        if code == last_code and now.timestamp() < until:
            continue
        _noted[version_id] = (code, now.timestamp() + RECHECK_SECONDS)
        detail = columns["error_detail"] or columns["error_message"]
        # An agent may use an older version. Its calls count while the address is the same.
        differing = Discovery.objects.filter(
            connector__versions=version_id, connector__versions__url=F("connector__current__url")
        ).exclude(error_code=code)
        differing.update(error_code=code, error_detail=detail, checked_at=now)
