"""Every change to a connector. The admin, the commands and the tasks all come through here."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_save
from django.dispatch import Signal, receiver
from django.utils import timezone

from connectors import compare, failures, kinds, tools
from connectors.audit import log
from connectors.egress import urls
from connectors.egress.models import CertificateAuthority, InternalRange
from connectors.failures import Failure
from connectors.lib import config_cache
from connectors.lib.database import write_transaction
from connectors.lib.people import Person
from connectors.models import Connection, Connector, Discovery, Draft, Endpoint, PolicyRule, Version
from connectors.signin import METHODS, personal_binding
from connectors.signin.base import Secrets
from connectors.vault import store

# Sent with `version` when a connector that had no tools gets its first.
first_tools_found = Signal()
# Sent with `names`, as agents spell them.
asking_turned_on = Signal()
# Sent with `connectors`. This app does not know what an agent is, so it asks.
find_users = Signal()


def stored_secrets(version: Version) -> Secrets:
    try:
        return store.get(version.secret_name)
    except Failure as failure:
        if failure.code == "needs_credential":  # One that does not open can still be replaced.
            return {}
        raise ValidationError({"signin": failure.detail}) from None


def complete_secrets(proposed: Version, entered: Secrets) -> Secrets:
    """Fill in the secrets that were left blank. A stored one never moves to another origin."""
    current = proposed.connector.current
    stored: Secrets = {}
    why = ""
    if current and current.signin == proposed.signin:
        if _origins(current) == _origins(proposed):
            stored = stored_secrets(current)
        else:
            why = " A stored value is never sent to another host, port or scheme."
    secrets = stored | entered
    keys = METHODS[proposed.signin].secret_keys(proposed.signin_options)
    if missing := [key for key in keys if key not in secrets]:
        raise ValidationError({"signin": f"Enter the value of {', '.join(missing)}.{why}"})
    return {key: secrets[key] for key in keys}


def _origins(version: Version) -> list[object]:
    others = METHODS[version.signin].other_urls(version.signin_options)
    return [urls.origin(url) for url in (version.url, *others)]


def missing_secrets(versions: list[Version]) -> list[list[str]]:
    """For each version, the keys that staff have yet to give a value. It takes one query."""
    stored = store.keys_under([version.secret_name for version in versions])
    return [
        [key for key in METHODS[v.signin].secret_keys(v.signin_options) if key not in keys]
        if (keys := stored[v.secret_name]) is not None
        else []
        for v in versions
    ]


def needs_credential(version: Version) -> bool:
    return missing_secrets([version]) != [[]]


@transaction.atomic
def save_connector(
    proposed: Version,
    secrets: Secrets | None,
    details: dict[str, Any],
    *,
    by: Person | None,
    note: str = "",
) -> Version | None:
    """Save a connector, new or not, with `details` such as its name. Then as `save_version`."""
    connector = proposed.connector
    changed = [name for name, value in details.items() if getattr(connector, name) != value]
    for name in changed:
        setattr(connector, name, details[name])
    connector.save(update_fields=changed if connector.current else None)
    return save_version(proposed, secrets, by=by, note=note)


@transaction.atomic
def save_version(
    proposed: Version, secrets: Secrets | None = None, *, by: Person | None, note: str = ""
) -> Version | None:
    """Save a proposal as the next version, or return None if it changes nothing.

    The connector must be saved, and locked by `lock` since the proposal was made.
    Without `secrets`, those stored for the address stay.
    """
    connector, current = proposed.connector, proposed.connector.current
    _check_enabled_count(proposed)
    replaces_secret = secrets is not None and _replace_secrets(proposed, secrets)
    if current and current.state() == proposed.state() and not replaces_secret:
        return None
    _append(proposed, by, note or ("New credential" if current and replaces_secret else ""))
    if current is None or current.endpoint() != proposed.endpoint() or replaces_secret:
        _discover_afresh(current, proposed)
    keep_findings(connector, {})
    if current:
        _announce_asking(current, proposed)
    log.record("saved", connector, _summary(current, proposed, replaces_secret), by=by)
    if current and not current.tools and proposed.tools:
        first_tools_found.send(Connector, version=proposed)
    return proposed


def _check_enabled_count(proposed: Version) -> None:
    enabled, limit = tools.count_enabled(proposed.tools), settings.STUDIO_MAX_ENABLED_TOOLS
    if enabled > limit:
        message = f"{enabled} tools are on, and one connector can have {limit}. Switch some off."
        raise ValidationError({"tools": message})


def _replace_secrets(proposed: Version, secrets: Secrets) -> bool:
    """False if they are those that are stored."""
    if secrets == (stored := stored_secrets(proposed)):
        return False
    old_app = stored.get("client_id")
    if old_app and old_app != secrets.get("client_id"):  # People's tokens were for that one.
        Connection.objects.filter(binding=personal_binding(proposed)).update(lapsed=True)
    store.put(proposed.secret_name, secrets)
    return True


def _append(version: Version, by: Person | None, note: str) -> None:
    connector = version.connector
    version.number = connector.current.number + 1 if connector.current else 1
    version.enabled_tools = [tool.name for tool in version.tools if tool.enabled and not tool.gone]
    version.saved_by, version.note = by, note
    version.save()
    connector.current = version
    connector.save(update_fields=["current"])


def _discover_afresh(old: Version | None, new: Version) -> None:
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


def _announce_asking(old: Version, new: Version) -> None:
    quiet = {tool.name for tool in old.tools if not tool.ask}
    if now_asking := [tool for tool in new.tools if tool.ask and tool.name in quiet]:
        names = [kinds.public_name(new.connector, tool) for tool in now_asking]
        asking_turned_on.send(Connector, names=names)


@transaction.atomic
def switch(connector: Connector, *, on: bool) -> None:
    connector.enabled = on
    connector.save(update_fields=["enabled"])


def _summary(old: Version | None, new: Version, replaces_secret: bool) -> list[str]:
    lines = [f"{new} {new.note}".strip(), *(["Credential: replaced"] if replaces_secret else [])]
    return lines + compare.for_log(old, new)


def lock(connector: Connector) -> Connector:
    """The connector as it is now, kept from other writers until the transaction ends."""
    return Connector.objects.select_for_update(no_key=True).get(pk=connector.pk)


@transaction.atomic
def save_draft(proposed: Version, secrets: Secrets, *, by: Person, **request: Any) -> Draft:
    current = proposed.connector.current
    unchanged = (
        current and current.endpoint() == proposed.endpoint() and stored_secrets(current) == secrets
    )
    draft = Draft.objects.create(
        connector_id=proposed.connector_id,
        kind=proposed.kind,
        author=by,
        same_as=current if unchanged else None,
        secrets_digest=Draft.digest_of(secrets),
        **proposed.endpoint(),
        **request,
    )
    store.put(draft.secret_name, secrets, local=True)
    return draft


def keep_findings(connector: Connector, columns: dict[str, Any]) -> None:
    """Save what a look at the server found, and whether staff have seen it. Needs the lock."""
    found = Discovery.objects.get(connector=connector)
    for name, value in columns.items():
        setattr(found, name, value)
    saved = connector.latest.tools
    if (changed := _awaiting_review(saved, found)) != found.changed:
        config_cache.advance()  # Calls to these tools ask.
    found.changed = changed
    found.has_news = bool(changed or compare.tools(saved, tools.merge(saved, found.listing)))
    found.save()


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


@transaction.atomic
def accept_changes(connector: Connector, digests: set[str], *, by: Person | None) -> Version | None:
    """Save these of the server's new definitions. Nothing else that it has changed is taken."""
    connector = lock(connector)
    saved, listing = connector.latest.tools, connector.discovery.listing
    merged = tools.merge(saved, listing, accepted=digests)
    kept = [new if new.digest in digests else old for old, new in zip(saved, merged, strict=False)]
    return save_version(connector.latest.propose(kept), by=by, note="Accepted changed tools")


def users_of(connectors: QuerySet[Connector]) -> dict[UUID, list[Any]]:
    """The agents that are deployed with each version."""
    answers: Any = find_users.send(Connector, connectors=connectors)
    return {pk: users for _, answer in answers for pk, users in answer.items()}


@receiver(post_delete, sender=Connector)
def _delete_secrets(instance: Connector, **_: Any) -> None:
    store.delete_under(f"connector/{instance.pk}/")
    Connection.objects.filter(connector_id=instance.pk).delete()


@receiver(post_delete, sender=Draft)
def _delete_draft_secret(instance: Draft, **_: Any) -> None:
    store.put(instance.secret_name, {})
