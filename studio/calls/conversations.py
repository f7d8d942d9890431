"""Which conversation a call belongs to: its named run, or else its client's session, or its key."""

from datetime import timedelta
from functools import lru_cache
from uuid import UUID, uuid5

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from connectors.lib import sql
from connectors.lib.database import write_transaction
from studio.calls.models import ClientSession, Conversation, Uncollected

NAMESPACE = UUID("6b1f0c52-7d0e-4c0b-9a53-0d5c1f3e8a27")
KEPT_AFTER_LAST_USE = timedelta(days=1)


@lru_cache(maxsize=4096)
def id_for(key_id: int, session: ClientSession | None) -> UUID:
    """Worked out, not looked up. Two keys never share one, whatever session they claim."""
    return uuid5(NAMESPACE, f"{key_id}/{session.id if session else ''}")


def unsaved(key_id: int, session: ClientSession | None) -> Conversation:
    name = session.client_name if session else ""
    return Conversation(id=id_for(key_id, session), key_id=key_id, client_name=name)


def is_closed(key_id: int, session: ClientSession) -> bool:
    found = sql.select(Conversation, "id", [id_for(key_id, session)])
    return bool(found and found[0].closed_at)


def close(key_id: int, session: ClientSession) -> None:
    """Its uncollected calls go to its key, and the sweep ends its sessions with servers."""
    conversation = unsaved(key_id, session)
    with write_transaction():
        Conversation.objects.bulk_create([conversation], ignore_conflicts=True)
        Conversation.objects.filter(pk=conversation.pk).update(closed_at=timezone.now())
        uncollected = sql.select(Uncollected, "conversation_id", [conversation.pk], lock="wait")
        for row in uncollected:
            row.heir_id, row.is_handed_over = key_id, True
        sql.save(uncollected, "heir_id", "is_handed_over")


def closed() -> QuerySet[Conversation]:
    """Not those that have gone on since, through a call that names their automatic run."""
    is_over = Q(automatic_run=None) | Q(automatic_run__last_call_at__lte=F("closed_at"))
    return Conversation.objects.filter(is_over, closed_at__isnull=False)


def forget_old() -> None:
    """A conversation that goes on after this gets its row back, with the same id."""
    before = timezone.now() - KEPT_AFTER_LAST_USE
    unused = Q(automatic_run=None) | Q(automatic_run__last_call_at__lt=before)
    old = Conversation.objects.filter(unused, Q(closed_at=None) | Q(closed_at__lt=before))
    with write_transaction():
        free = old.select_for_update(skip_locked=True, of=["self"]).values_list("pk", flat=True)
        Conversation.objects.filter(pk__in=list(free[:20_000])).delete()
