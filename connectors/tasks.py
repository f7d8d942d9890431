"""Tests and discovery. A task carries only an id, and hands the waiting to the event loop."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from connectors import actions, discovery, jsontext, loop, results, revision, text
from connectors.discovery import Found
from connectors.egress import rules
from connectors.failures import Failure
from connectors.invocation import Invocation
from connectors.models import Discovery, Draft, Endpoint
from connectors.signin.base import Secrets
from connectors.target import Target
from connectors.tools import Tool
from connectors.vault import store
from connectors.webhooks import delivery

DRAFT_LIFE = timedelta(hours=12)


@shared_task
def test_draft(draft_id: str) -> None:
    if not Draft.objects.filter(pk=draft_id, started=False).update(started=True):
        return
    draft = Draft.objects.get(pk=draft_id)
    secrets = store.get(draft.secret_name)
    store.put(draft.secret_name, {})
    if draft.webhook:
        _send_test(draft, secrets)
    else:
        _look(draft, secrets, partial(_finish_test, draft))


def _send_test(draft: Draft, secrets: Secrets) -> None:
    try:
        target = Target.build(draft, secrets, revision.current().get(rules.load))
    except Failure as failure:
        _finish_test(draft, Found(failure=failure))
        return
    tool = Tool(**jsontext.loads(draft.tool_json))
    invocation = Invocation(draft.pk.hex, tool, draft.arguments_json, "Connector Studio test")

    async def send_and_keep() -> None:
        outcome = await delivery.deliver(target, invocation)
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
    """Drop old drafts, and try again the servers whose tools are not known yet."""
    now = timezone.now()
    Draft.objects.filter(created_at__lt=now - DRAFT_LIFE).defer("listing_json").delete()
    due = Discovery.objects.filter(retry_at__lte=now, connector__enabled=True)
    lease = now + timedelta(seconds=2 * settings.STUDIO_TEST_SECONDS)
    for row in due.select_related("connector__current").order_by("retry_at")[: discovery.AT_ONCE]:
        if due.filter(pk=row.pk).update(retry_at=lease):
            version = row.connector.latest
            _look(version, actions.stored_secrets(version), partial(discovery.record, version))


def _look(endpoint: Endpoint, secrets: Secrets, keep: Callable[[Found], None]) -> None:
    network = revision.current().get(rules.load)

    async def look_and_keep() -> None:
        await loop.in_thread(keep, await discovery.look(endpoint, secrets, network))

    loop.spawn(look_and_keep())
