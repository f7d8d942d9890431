"""Tests and discovery. A task carries only an id, and hands the waiting to the event loop."""

from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from connectors import discovery, guides, kinds, signin
from connectors.discovery import Found
from connectors.failures import Failure
from connectors.kinds.invocation import Invocation, Outcome
from connectors.lib import config_cache, jsontext, loop, text
from connectors.models import STORED, Connection, Connector, Discovery, Document, Draft, Version
from connectors.signin.base import Secrets
from connectors.tools import Tool, results
from connectors.vault import store

DRAFT_LIFE = timedelta(hours=12)


@shared_task
def test_draft(draft_id: str) -> None:
    if not Draft.objects.filter(pk=draft_id, started=False).update(started=True):
        return
    draft = Draft.objects.get(pk=draft_id)
    secrets = store.get(draft.secret_name)
    if not signin.personal_binding(draft):  # Otherwise the tester may yet need them to connect.
        store.put(draft.secret_name, {})
    if kinds.of(draft).lists_tools:
        loop.spawn(_test_server(draft, discovery.prepare(draft, secrets, draft.author_id)))
    else:
        _send_test(draft, secrets)


async def _test_server(draft: Draft, look: discovery.Look) -> None:
    found = await look()
    await loop.in_thread(_finish_test, draft, found)
    if draft.guide_request is not None and found.listing is not None:
        await guides.write(draft, found.listing)


def _send_test(draft: Draft, secrets: Secrets) -> None:
    kind, connection_id = kinds.of(draft), discovery.connection_of(draft, draft.author_id)
    try:
        target = kind.target(config_cache.current(), draft, secrets)
    except Failure as failure:
        _finish_test(draft, Found(failure=failure))
        return
    tool = Tool(**jsontext.loads(draft.tool_json))
    invocation = Invocation(
        draft.pk.hex,
        tool,
        draft.arguments_json,
        "Connector Studio test",
        connection_id=connection_id,
    )

    async def send_and_keep() -> None:
        try:
            await target.check_connected(connection_id)
            outcome = await kind.send(target, invocation)
        except Failure as failure:
            outcome = Outcome(failure=failure)
        reply = text.excerpt(results.summary(outcome.result or {}), results.PREVIEW_LENGTH)
        await loop.in_thread(_finish_test, draft, Found(failure=outcome.failure), reply)

    loop.spawn(send_and_keep())


@transaction.atomic
def _finish_test(draft: Draft, found: Found, reply: str = "") -> None:
    if draft.same_as:
        discovery.record(draft.same_as, found)
    Draft.objects.filter(pk=draft.pk).update(reply=reply, **found.columns())


@shared_task
def sweep() -> None:
    """Drop old drafts, and ask the servers that are due for their tools."""
    now = timezone.now()
    Draft.objects.filter(created_at__lt=now - DRAFT_LIFE).defer("listing_json").delete()
    due = Discovery.objects.filter(retry_at__lte=now, connector__enabled=True)
    lease = now + timedelta(seconds=2 * settings.STUDIO_TEST_SECONDS)
    for row in due.only("pk").order_by("retry_at")[: discovery.AT_ONCE]:
        if due.filter(pk=row.pk).update(retry_at=lease):
            discover.delay(str(row.pk))


@shared_task
def plan_checks() -> None:
    """Have the sweep ask again the servers that have not been looked at lately.

    Not webhooks, to which any request is a call, and not with the account of a person.
    """
    if settings.STUDIO_CHECK_SECONDS <= 0:
        return
    now = timezone.now()
    stale = (
        Connector.objects.with_health()
        .filter(enabled=True, discovery__retry_at=None)
        .filter(kind__in=[kind.id for kind in kinds.KINDS.values() if kind.lists_tools])
        .exclude(current__document__startswith=STORED)
        .exclude(discovery__checked_at__gt=now - timedelta(seconds=settings.STUDIO_CHECK_SECONDS))
    )
    if due := [c.pk for c in stale if not discovery.needs_account(c.latest)]:
        Discovery.objects.filter(pk__in=due, retry_at=None).update(retry_at=now)


@shared_task
def drop_unused_documents() -> None:
    old = Document.objects.filter(kept_at__lt=timezone.now() - DRAFT_LIFE)
    old.exclude(pk__in=Version.objects.values("document")).defer("content").delete()


@shared_task
def discover(connector_id: str) -> None:
    """Read a server's tools. Where people sign in, only its first, and as the first who did."""
    if (connector := Connector.objects.filter(pk=connector_id).first()) is None:
        return
    version = connector.latest
    connected = Connection.objects.filter(
        binding=signin.personal_binding(version), lapsed=False, person__is_active=True
    )
    first = connected.order_by("created_at").values_list("person", flat=True).first()
    try:
        look = discovery.prepare(version, store.get(version.secret_name), first)
    except Failure as failure:
        discovery.record(version, Found(failure=failure))
    else:
        loop.spawn(_look_and_record(version, look))


async def _look_and_record(version: Version, look: discovery.Look) -> None:
    await loop.in_thread(discovery.record, version, await look())
