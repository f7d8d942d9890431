"""An OpenAPI document, as a new connector or as a replacement for that of one."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from connectors import actions, failures, policy
from connectors.discovery import Found
from connectors.egress import rules, urls
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.importing import creation, replacing
from connectors.importing.creation import Imported
from connectors.importing.replacing import Replacement
from connectors.kinds.openapi import OpenApi, document, operations, sources
from connectors.lib import config_cache, loop, slugs, text
from connectors.lib.people import Person
from connectors.models import Connector, Version


def fetch(url: str) -> Any:
    """Raises a ValidationError."""
    urls.validate_url(url)
    snapshot = config_cache.current()
    if reason := next(
        (
            why
            for host, why in policy.blocked_hosts(snapshot, Version(url=url))
            if host and urls.host_matches(host, url)
        ),
        None,
    ):
        raise ValidationError(failures.blocked_by_policy(reason).message)
    network = snapshot.get(rules.load)

    async def on_the_loop() -> Any:
        return await sources.fetch(url, GuardedTransport(url, network, needs_privacy=False))

    try:
        return loop.run(on_the_loop())
    except Failure as failure:
        raise ValidationError(failure.detail) from None


def install(
    data: Any, *, source_url: str, slug: str | None, url: str | None, by: Person | None
) -> Imported | Replacement:
    """Under the slug of an OpenAPI connector it changes nothing, and says what it would."""
    listing, skipped = operations.list_tools(document.check(data))
    if not listing:
        raise ValidationError(["No operation in the document can be a tool.", *skipped[:5]])
    found = Found(listing, skipped)
    if known := Connector.objects.filter(slug=slug, kind=OpenApi.id).first():
        if url and url != known.latest.url:
            raise ValidationError(f"{slug} has another URL. Change that on its page.")
        return replacing.plan(known, data, found, source_url)
    with transaction.atomic():
        creation.require_free(slug)
        connector = _create(data, source_url, slug, url, listing, by)
        actions.keep_findings(connector, found.columns())
    return Imported([connector], skipped)


def _create(
    data: Any,
    source_url: str,
    slug: str | None,
    url: str | None,
    listing: Any,
    by: Person | None,
) -> Connector:
    title = text.excerpt(document.about(data, "title"), 80)[:100] or "API"
    urls.validate_url(url := url or document.base_url(data, source_url))
    entry = {
        "kind": OpenApi.id,
        "slug": slug or _short_slug(title),
        "name": title,
        "description": text.excerpt(document.about(data, "description").partition("\n\n")[0], 300),
        "url": url,
        "document": source_url or sources.keep(data),
        "signin": document.signin(data, url),
    }
    return creation.create(entry, by=by, note="From an OpenAPI document", listing=listing)


def _short_slug(title: str) -> str:
    """It starts each tool's name, which has only 64 characters."""
    words = re.sub(
        r"\b(the|rest|web|api|openapi|v?[0-9.]+)\b", " ", title, flags=re.IGNORECASE
    ).split()
    return slugs.from_name(" ".join(words[:2]) or title, "api")[:20].strip("-_")
