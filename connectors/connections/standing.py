"""Which of a person's keys or accounts is in use, and what the server has said of each.

A new key does not replace a working one until the server has accepted it. Until then the person
has two connections to the connector.
"""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.contrib.auth import get_user_model
from django.utils import timezone

from connectors.failures import TURNED_AWAY
from connectors.lib import config_cache
from connectors.lib.database import write_transaction
from connectors.models import Connection


def in_use(theirs: Iterable[Connection]) -> Connection | None:
    """A rejected one is still tried if there is no other, as a server can be wrong for a while."""
    return max(
        (row for row in theirs if not row.lapsed),
        key=lambda row: (not row.is_rejected, row.check_at is None, row.created_at),
        default=None,
    )


def lock(person_id: int) -> None:
    """Keeps the person's connections from other writers, such as a second tab."""
    get_user_model().objects.select_for_update(no_key=True).filter(pk=person_id).first()


def note_check(connection_id: UUID, code: str) -> None:
    """`code` is that of the failure to list the tools with it, or blank."""
    with write_transaction():
        if not (row := _locked(connection_id)):
            return
        now, mine = timezone.now(), Connection.objects.filter(pk=connection_id)
        if code and code not in TURNED_AWAY:  # That says nothing of the key.
            if row.check_at:  # Soon at first, then less and less often.
                again = now + min((now - row.created_at) / 4, timedelta(minutes=10))
                mine.update(check_at=None if row.lapsed else again)
            if not (row.is_accepted or row.is_rejected):
                mine.update(checked_at=now, check_code=code)
            return
        mine.update(checked_at=now, check_code=code, check_at=None)
        theirs = Connection.objects.filter(binding=row.binding, person=row.person_id)
        if theirs.count() > 1:
            config_cache.advance()  # Calls may now use the other.
        if not code:
            theirs.filter(created_at__lt=row.created_at).delete()


def note_call(connection_id: UUID, code: str, *, can_be_checked: bool) -> None:
    """The same for a call. It writes only on a change."""
    if code and code not in TURNED_AWAY:
        return
    row = Connection.objects.filter(pk=connection_id).first()
    if row is None or (row.checked_at and row.check_code == code):
        return
    if code != "access_refused" or not row.is_accepted:
        note_check(connection_id, code)
    elif can_be_checked:  # It has worked before, so the refusal may be about this one tool.
        Connection.objects.filter(pk=row.pk, check_at=None).update(check_at=timezone.now())


def _locked(connection_id: UUID) -> Connection | None:
    rows = Connection.objects.filter(pk=connection_id)
    if person_id := rows.values_list("person", flat=True).first():
        lock(person_id)
    return rows.first()
