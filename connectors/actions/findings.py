"""Keeping what checks and calls have shown of a connector's server."""

from typing import Any

from django.conf import settings
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from connectors import compare, failures, tools
from connectors.egress.models import CertificateAuthority, InternalRange
from connectors.lib import config_cache
from connectors.lib.database import write_transaction
from connectors.models import Connector, Discovery, Endpoint, PolicyRule, Version
from connectors.signin import personal_binding


def discover_afresh(old: Version | None, new: Version) -> None:
    """What was found at the old address, or with the old credential, no longer applies."""
    found = Discovery(connector=new.connector, since_version=new.number)
    if not new.tools or settings.STUDIO_CHECK_SECONDS > 0:
        found.retry_at = timezone.now()
    if old:  # But a changed tool is still changed, for the agents that use its address.
        before = Discovery.objects.get(connector=new.connector)
        found.changed_elsewhere = before.changed_elsewhere | {old.url: before.changed}
        found.changed = found.changed_elsewhere.pop(new.url, {})
        if old.document != new.document:
            found.changed = {}
        elif old.url == new.url:
            found.listing_json = before.listing_json
    found.save()


def keep_findings(connector: Connector, columns: dict[str, Any]) -> None:
    """Save what a look at the server found, and whether staff have seen it. Needs the lock."""
    found = Discovery.objects.select_for_update().get(connector=connector)  # Calls write it too.
    for name, value in columns.items():
        setattr(found, name, value)
    saved = connector.latest.tools
    if (changed := _awaiting_review(saved, found)) != found.changed:
        config_cache.advance()  # Calls to these tools ask.
    found.changed = changed
    found.has_news = bool(changed or compare.tools(saved, tools.merge(saved, found.listing)))
    found.save()


def _awaiting_review(saved: list[tools.Tool], found: Discovery) -> dict[str, str]:
    """A server does not undo a change by hiding the tool, or by making it unusable."""
    offered = {definition["name"] for definition in found.listing or ()}
    hidden = {
        tool.name: found.changed.get(tool.name, "unusable")
        for tool in saved
        if not (tool.gone or tool.name in offered)
        and (
            tool.name in found.changed
            or any(why.startswith(f"{tool.name[:100]}: ") for why in found.skipped)
        )
    }
    return hidden | {name: new.digest for name, new in tools.changed(saved, found.listing).items()}


def note_call(endpoint: Endpoint, number: int, code: str, detail: str) -> None:
    """How a call or a webhook's test went, with the address and credential of that version.

    `code` is blank for a success. It writes only on a change.
    """
    # A person's own account failing says nothing about the connector.
    if code and (code not in failures.OF_THE_CONNECTOR or personal_binding(endpoint)):
        return
    differing = Discovery.objects.filter(
        connector=endpoint.connector_id, since_version__lte=number
    ).exclude(error_code=code, checked_at__isnull=False)
    if differing.exists():
        now = timezone.now()
        with write_transaction():
            differing.update(
                error_code=code,
                error_detail=detail,
                checked_at=now,
                call_failed_at=now if code else None,
            )


@receiver([post_save, post_delete], sender=CertificateAuthority)
@receiver([post_save, post_delete], sender=InternalRange)
@receiver([post_save, post_delete], sender=PolicyRule)
def _check_again(sender: Any, **_: Any) -> None:
    """What a rule stopped may get through now."""
    code = {
        CertificateAuthority: "certificate_untrusted",
        InternalRange: "address_refused",
        PolicyRule: "blocked_by_policy",
    }[sender]
    Discovery.objects.filter(error_code=code).update(
        error_code="",
        error_detail="",
        checked_at=None,
        call_failed_at=None,
        retry_at=timezone.now(),
    )
