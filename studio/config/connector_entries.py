"""Applying one entry under `connectors`."""

from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError

from connectors import actions, discovery, tools
from connectors.discovery import Found
from connectors.importing import entries
from connectors.importing.entries import ConfigEntry
from connectors.lib import datafile
from connectors.models import STORED, Connector, Version
from connectors.signin.base import Secrets
from studio.accounts.models import Person
from studio.config.entries import Report, must_exist


def keep_document(entry: Any, folder: Path) -> None:
    """If the entry names a file as its OpenAPI document, store that, and name the copy instead."""
    source = entry.get("document") if isinstance(entry, dict) else None
    if not isinstance(source, str) or source.startswith(("https://", "http://", STORED)):
        return
    from connectors.kinds.openapi import document, sources  # Its library is large.

    try:
        content = (folder / source).read_bytes()
    except OSError as error:
        raise ValidationError(f"{source} cannot be read: {error.strerror}.") from None
    entry["document"] = sources.keep(document.check(datafile.read(content)))


def propose(entry: ConfigEntry, connector: Connector | None) -> tuple[Version, Secrets]:
    """The version that the entry asks for, before its server has been asked for its tools."""
    proposed, entered = entries.propose(entry, connector or entries.new_connector(entry))
    current = proposed.connector.current
    if current and not entered and current.endpoint() == proposed.endpoint():
        return proposed, actions.stored_secrets(current)  # It may still need its credential.
    return proposed, actions.complete_secrets(proposed, entered)


def apply(
    entry: ConfigEntry, asked: Version, found: Found, report: Report, *, by: Person | None = None
) -> None:
    """`asked` is the earlier proposal, to which `found` is the server's answer."""
    slug = entry["slug"]
    existing = Connector.objects.filter(slug=slug).first()
    connector = actions.lock(existing) if existing else asked.connector
    proposed, secrets = propose(entry, connector)
    details = entries.details(entry)
    updated = any(getattr(connector, name) != value for name, value in details.items())
    named = entry.get("tools", {})
    choices = entries.choices(entry, proposed.presets)
    changed = tools.changed(proposed.tools, found.listing)
    # Whoever gives a new address or document means its tools. Otherwise a change needs a review.
    has_moved = (was := connector.current) and (was.url, was.document) != (
        proposed.url,
        proposed.document,
    )
    merged = tools.merge(
        proposed.tools,
        found.listing,
        choices=choices,
        hold_new=bool(proposed.tools),
        accepted={tool.digest for tool in changed.values()} if has_moved else (),
    )
    must_exist(named, merged, "tools")
    proposed, note = (
        proposed.with_tools(merged, choices),
        "Through the API" if by else "From a file",
    )
    version = actions.save_connector(proposed, secrets, details, by=by, note=note)
    if not by and (found.listing is not None or found.failure):  # The API asks no server.
        discovery.record_from_command(proposed, found)

    if version:
        count = f"{tools.count_enabled(merged)} of {sum(not tool.gone for tool in merged)} tools on"
        report.changes.append(f"connector {slug}: saved {version}, {count}")
    elif updated:
        report.changes.append(f"connector {slug}: updated")
    report.warnings += [f"connector {slug}: {warning}" for warning in _warnings(found, merged)]


def _warnings(found: Found, merged: list[tools.Tool]) -> list[str]:
    warnings = [f"skipped {reason}" for reason in found.skipped]
    if found.failure:
        later = "" if merged else " Studio will keep asking for its tools."
        warnings.append(f"{found.failure.detail} ({found.failure.code}){later}")
    if changed := tools.changed(merged, found.listing):
        warnings.append(
            f"the server changed {', '.join(changed)}, so calls ask until you accept that, "
            "on the connector's page or with studio refresh"
        )
    if held := [tool.name for tool in merged if tool.held and not tool.gone]:
        warnings.append(f"new tools stay off until named: {', '.join(held)}")
    return warnings
