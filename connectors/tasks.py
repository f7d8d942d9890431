"""Tests and discovery. A task carries only an id, and hands the waiting to the event loop."""

from datetime import timedelta
from functools import partial
from uuid import UUID

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from connectors import catalog, discovery, failures, guides, kinds, signin
from connectors.connections import standing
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
    connection_id = discovery.connection_of(draft, draft.author_id)
    if kinds.of(draft).lists_tools:
        look = discovery.prepare(draft.same_as or draft, secrets, connection_id)
        loop.spawn(_test_server(draft, look))
    else:
        _send_test(draft, secrets, connection_id)


async def _test_server(draft: Draft, look: discovery.Look) -> None:
    found = await look()
    await loop.in_thread(_finish_test, draft, found)
    if draft.guide_request is not None and found.listing is not None:
        await guides.write(draft, found.listing)


def _send_test(draft: Draft, secrets: Secrets, connection_id: UUID | None) -> None:
    kind = kinds.of(draft)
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
        if connection_id and draft.same_as:
            code = outcome.failure.code if outcome.failure else ""
            await loop.in_thread(
                partial(standing.note_call, can_be_checked=False), connection_id, code
            )
        reply = text.excerpt(results.summary(outcome.result or {}), results.PREVIEW_LENGTH)
        await loop.in_thread(_finish_test, draft, Found(failure=outcome.failure), reply)

    loop.spawn(send_and_keep())


@transaction.atomic
def _finish_test(draft: Draft, found: Found, reply: str = "") -> None:
    if Draft.objects.filter(pk=draft.pk).update(reply=reply, **found.columns()) and draft.same_as:
        discovery.record_test(draft.same_as, Draft.objects.get(pk=draft.pk))


@shared_task
def sweep() -> None:
    """Drop old drafts, and start the checks of servers and of connections that are due."""
    now = timezone.now()
    Draft.objects.filter(created_at__lt=now - DRAFT_LIFE).defer("listing_json").delete()
    due = Discovery.objects.filter(retry_at__lte=now, connector__enabled=True)
    lease = now + timedelta(seconds=2 * settings.STUDIO_TEST_SECONDS)
    for row in due.only("pk").order_by("retry_at")[: discovery.AT_ONCE]:
        if due.filter(pk=row.pk).update(retry_at=lease):
            discover.delay(str(row.pk))
    unchecked = Connection.objects.filter(check_at__lte=now)
    for pk in unchecked.order_by("check_at").values_list("pk", flat=True)[: discovery.AT_ONCE]:
        if unchecked.filter(pk=pk).update(check_at=lease):
            check_connection.delay(str(pk))


@shared_task
def plan_checks() -> None:
    """Have the sweep ask again the servers that have not been looked at lately.

    Not with the account of a person. Of a webhook, only the address is looked up.
    """
    if settings.STUDIO_CHECK_SECONDS <= 0:
        return
    now = timezone.now()
    stale = (
        Connector.objects.with_health()
        .filter(enabled=True, discovery__retry_at=None)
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
    """Read a server's tools. Where people sign in, only its first, with each account in turn."""
    if (connector := Connector.objects.filter(pk=connector_id).first()) is None:
        return
    version = connector.latest
    if version.tools and discovery.needs_account(version):
        Discovery.objects.filter(connector=connector).update(retry_at=None)
        return
    connected = Connection.objects.filter(
        binding=signin.personal_binding(version), lapsed=False, person__is_active=True
    ).exclude(check_code__in=failures.TURNED_AWAY)
    in_turn = connected.order_by(F("checked_at").asc(nulls_first=True), "created_at")
    try:
        secrets = store.get(version.secret_name)
    except Failure as failure:
        discovery.record(version, Found(failure=failure))
    else:
        look = discovery.prepare(version, secrets, in_turn.values_list("pk", flat=True).first())
        loop.spawn(_look_and_record(version, look))


async def _look_and_record(version: Version, look: discovery.Look) -> None:
    await loop.in_thread(discovery.record, version, await look())


@shared_task
def check_connection(connection_id: str) -> None:
    """List the tools with a person's key or account, to see whether the server takes it."""
    due = Connection.objects.filter(pk=connection_id, check_at__isnull=False)
    if (row := due.first()) is None:
        return
    in_use = catalog.versions_in_use(Connector.objects.filter(pk=row.connector_id, enabled=True))
    version = next((v for v in in_use if signin.personal_binding(v) == row.binding), None)
    if version is None or not (row.person and row.person.is_active):
        standing.note_check(row.pk, "not_in_use")
        return
    try:
        secrets = store.get(version.secret_name)
    except Failure as failure:
        standing.note_check(row.pk, failure.code)
    else:
        loop.spawn(_check(version, discovery.prepare(version, secrets, row.pk)))


async def _check(version: Version, look: discovery.Look) -> None:
    if not (found := await look()).failure:  # A failure may be this one person's.
        await loop.in_thread(discovery.record_for_person, version, found)
