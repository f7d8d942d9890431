"""Discovery on a worker. A task carries only an id, and hands the waiting to the event loop."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from connectors import actions, discovery, loop, revision
from connectors.discovery import Found
from connectors.egress import rules
from connectors.models import Discovery, Draft, Endpoint
from connectors.signin.base import Secrets
from connectors.vault import store

DRAFT_LIFE = timedelta(hours=12)


@shared_task
def test_draft(draft_id: str) -> None:
    if draft := Draft.objects.filter(pk=draft_id, checked_at=None).first():
        _look(draft, store.get(draft.secret_name), partial(_finish_test, draft))


@transaction.atomic
def _finish_test(draft: Draft, found: Found) -> None:
    if draft.same_as:
        discovery.record(draft.same_as, found)
    Draft.objects.filter(pk=draft.pk).update(**found.columns())
    store.put(draft.secret_name, {})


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
