"""Recording whether an MCP client got a call's outcome. `joining` acts on that record."""

from contextlib import suppress
from uuid import UUID

from django.db import DatabaseError, InterfaceError

from connectors.lib import sql
from connectors.lib.database import ride_out_outage, turn_to_write, write_transaction
from connectors.lib.grouping import Grouper
from studio.calls import actions
from studio.calls.messaging import announcements
from studio.calls.messaging.holds import Hold
from studio.calls.models import Call, Conversation, Uncollected
from studio.calls.repeats import joining


async def collect(hold: Hold, call_id: UUID) -> None:
    """The outcome has been sent, so the same call again is a new one."""
    await ride_out_outage(lambda: _collect_together((hold.id, call_id)))


async def let_go(hold: Hold, call_id: UUID, *, withdraw: bool = False) -> None:
    """The request has ended without the outcome."""
    if announcements.stopping and not withdraw:
        return  # As after a crash, its client may have to come back in another session.
    with suppress(DatabaseError, InterfaceError):  # Then the row is as after a crash.
        await _let_go_together((hold.id, call_id, withdraw))


def keep_for_repeat(call: Call) -> None:
    """For a read that has outlasted its request."""
    assert call.conversation_id
    conversation = Conversation.objects.filter(pk=call.conversation_id).first()
    with write_transaction():
        row = joining.new_row(call.pk, call, conversation)
        Uncollected.objects.bulk_create([row], ignore_conflicts=True)


def take_over(hold: Hold, call: Call) -> None:
    """For a client that waits for a call by its id. That makes no call joinable that was not."""
    held = {"held_by": hold.id, "is_first_hold": False, "request_digest": hold.request_digest}
    new = held | {"conversation_id": call.conversation_id or call.run_id}
    with write_transaction():
        Uncollected.objects.update_or_create(call=call, defaults=held, create_defaults=new)


def cancel_request(request_digest: str) -> None:
    """The client has stopped waiting, although it may leave its request open."""
    for row in Uncollected.objects.filter(request_digest=request_digest):
        _let_go_all([(row.held_by, row.pk, True)])


def note_fetched(call: Call) -> None:
    """A client that fetches an ended call by its id has its outcome too."""
    if call.ended and sql.select(Uncollected, "call_id", [call.pk]):
        with turn_to_write():
            sql.delete(Uncollected, call_id=[call.pk])


def _collect_all(collected: list[tuple[str, UUID]]) -> list[None]:
    # Not one that is no longer held: its client had cancelled, and so threw the outcome away.
    hold_ids, call_ids = zip(*collected, strict=True)
    with turn_to_write():
        sql.delete(Uncollected, call_id=call_ids, held_by=hold_ids)
    return [None] * len(collected)


def _let_go_all(ended: list[tuple[str, UUID, bool]]) -> list[None]:
    with write_transaction():
        locked = sql.select(Uncollected, "call_id", {pk for _, pk, _ in ended}, lock="wait")
        found = {row.pk: row for row in locked}
        for hold_id, call_id, withdraw in ended:
            if row := found.get(call_id):
                if row.held_by != hold_id:
                    continue  # A repeat has joined it meanwhile.
                row.held_by = row.request_digest = ""
                row.heir_id = row.heir_id if row.is_handed_over else None
                sql.save([row], "held_by", "request_digest", "heir_id")
            if withdraw:
                actions.cancel(call_id)
    return [None] * len(ended)


# Thousands of held requests can end at once, and must leave the other threads free.
_collect_together = Grouper(_collect_all, writes=True)
_let_go_together = Grouper(_let_go_all, writes=True)
