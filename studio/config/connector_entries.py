"""Applying one entry under `connectors`."""

from rest_framework.exceptions import ValidationError

from connectors import actions, discovery, signin, tools
from connectors.discovery import Found
from connectors.models import Connector, Version
from connectors.signin.base import Secrets
from connectors.webhooks import definition
from studio.config.entries import Entry, Report, must_exist, pick, update

NOT_FOR = {"mcp": [*definition.DEFAULTS, "ask"], "webhook": ["transport"]}


def propose(entry: Entry, connector: Connector | None) -> tuple[Version, Secrets]:
    """The version that the entry asks for, before its server has been asked for its tools."""
    if connector is None and "url" not in entry:
        raise ValidationError({"url": "A new connector needs a URL."})
    connector = connector or Connector(name=entry["slug"], **pick(entry, "slug", "kind"))
    if entry.get("kind", connector.kind) != connector.kind:
        raise ValidationError({"kind": "A connector's kind cannot change. Use another slug."})
    if misplaced := pick(entry, *NOT_FOR[connector.kind]):
        raise ValidationError(
            dict.fromkeys(misplaced, f"This is not a key of kind {connector.kind}.")
        )
    try:
        columns, entered = signin.read(entry.get("signin", {}), connector.current)
    except ValidationError as error:
        raise ValidationError({"signin": error.detail}) from None
    columns |= pick(entry, "url", "transport", "timeout", "allow_http", "guide")
    proposed = connector.propose(**columns)
    if connector.is_webhook:
        proposed = _with_webhook(proposed, entry)
    return proposed, actions.complete_secrets(proposed, entered)


def apply(entry: Entry, found: Found, report: Report) -> None:
    slug = entry["slug"]
    existing = Connector.objects.filter(slug=slug).first()
    proposed, secrets = propose(entry, existing and actions.lock(existing))
    connector = proposed.connector
    if existing is None:
        connector.tools_reviewed = connector.is_webhook  # Its author wrote its one tool.
        connector.save()
    updated = update(connector, entry, "name", "description", "enabled")
    if connector.is_webhook:
        proposed = _with_webhook(proposed, entry)  # Again, with the description.

    named = entry.get("tools", {})
    choices = proposed.presets | {
        n: proposed.presets.get(n, {}) | dict(s) for n, s in named.items()
    }
    merged = tools.merge(
        proposed.tools, found.listing, choices=choices, hold_new=bool(proposed.tools)
    )
    must_exist(named, merged, "tools")
    proposed = proposed.propose(merged, presets={} if merged else choices)
    version = actions.save_version(proposed, secrets, by=None, note="From a file")
    if not connector.is_webhook:
        discovery.record_from_command(proposed, found)

    if version:
        count = f"{tools.count_enabled(merged)} of {sum(not tool.gone for tool in merged)} tools on"
        report.changes.append(f"connector {slug}: saved {version}, {count}")
    elif updated:
        report.changes.append(f"connector {slug}: updated")
    report.warnings += [f"connector {slug}: {warning}" for warning in _warnings(found, merged)]


def _with_webhook(proposed: Version, entry: Entry) -> Version:
    return definition.propose(proposed, pick(entry, *definition.DEFAULTS), ask=entry.get("ask"))


def _warnings(found: Found, merged: list[tools.Tool]) -> list[str]:
    warnings = [f"skipped {reason}" for reason in found.skipped]
    if found.failure:
        later = "" if merged else " Studio will keep asking for its tools."
        warnings.append(f"{found.failure.detail} ({found.failure.code}){later}")
    if held := [tool.name for tool in merged if tool.held and not tool.gone]:
        warnings.append(f"new tools stay off until named: {', '.join(held)}")
    return warnings
