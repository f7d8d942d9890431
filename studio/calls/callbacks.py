"""Telling an agent's program that a call has ended. It fetches the result with its key."""

from functools import partial

from django.conf import settings
from django.db import transaction

from approvals.outbox import Outbox, Send
from connectors.egress import rules
from connectors.lib import config_cache
from connectors.webhooks import events, signing
from studio.calls.models import Call, Callback
from studio.celery import app


def plan(ending: list[Call]) -> None:
    """Call this in the transaction that ends them."""
    if planned := [Callback(call_id=call.pk) for call in ending if call.calls_back]:
        Callback.objects.bulk_create(planned)
        transaction.on_commit(lambda: app.send_task("studio.calls.tasks.call_back"), robust=True)


def _prepare(callback: Callback) -> Send | None:
    call = callback.call
    if not call.agent.callback_url:
        return None
    payload = {
        "type": "call.ended",
        "id": call.pk,
        "run": call.run_id,
        "agent": call.agent.slug,
        "tool": call.name,
        "status": call.status,
        "code": call.error_code or None,
        "url": f"{settings.STUDIO_URL}/api/v1/calls/{call.pk}",
    }
    return partial(
        events.post,
        call.agent.callback_url,
        config_cache.current().get(rules.load),
        payload,
        message_id=f"msg_{callback.pk.hex}",
        secret=signing.secret(),
    )


outbox = Outbox(
    Callback.objects.select_related("call__agent").defer(
        "call__arguments_json", "call__result_json"
    ),
    _prepare,
)
