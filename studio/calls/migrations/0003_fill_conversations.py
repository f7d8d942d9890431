"""Each key's automatic run goes on, and a call that a repeat could join still can be joined."""

import hashlib
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid5

from django.db import migrations
from django.db.models import Q
from django.utils import timezone

from connectors.lib import jsontext

NAMESPACE = UUID("6b1f0c52-7d0e-4c0b-9a53-0d5c1f3e8a27")


def conversation_of(key_id: int) -> UUID:
    return uuid5(NAMESPACE, f"{key_id}/")


def fill(apps: Any, _: Any) -> None:
    Call, Conversation, Meter, Run, Uncollected = (
        apps.get_model("calls", name)
        for name in ("Call", "Conversation", "Meter", "Run", "Uncollected")
    )
    for meter in Meter.objects.exclude(automatic_run=None):
        pk = conversation_of(meter.key_id)
        Conversation.objects.create(
            id=pk, key_id=meter.key_id, automatic_run_id=meter.automatic_run_id
        )
        Run.objects.filter(pk=meter.automatic_run_id).update(conversation_id=pk)

    recent = Q(ended_at=None) | Q(ended_at__gt=timezone.now() - timedelta(minutes=30))
    ids = Call.objects.filter(recent).exclude(status="succeeded", repeatable=True, joinable="")
    for pk in list(ids.values_list("pk", flat=True)):
        call = Call.objects.select_related("run").get(pk=pk)
        is_unnamed = call.run.automatic
        call.conversation_id = conversation_of(call.key_id) if is_unnamed else call.run_id
        identity = [call.agent_id, call.person_id, call.name, jsontext.loads(call.arguments_json)]
        call.likeness = hashlib.sha256(jsontext.canonical(identity).encode()).hexdigest()[:32]
        call.save(update_fields=["conversation_id", "likeness"])
        if call.joinable:  # Any session of its key could join it, as with a closed session's call.
            Uncollected.objects.create(
                call=call,
                conversation_id=call.conversation_id,
                likeness=call.likeness,
                heir_id=call.key_id if is_unnamed else None,
                is_handed_over=is_unnamed,
            )


class Migration(migrations.Migration):
    dependencies = [("calls", "0002_conversations")]

    operations = [migrations.RunPython(fill)]
