"""Admission's part in letting a repeated call over MCP join the earlier one.

A repeat joins a call of its own conversation whose outcome the client never got, unless a client
is still waiting for that call, or the conversation has made another write since its request ended.

Another conversation of the key can inherit the call in two ways: its session was closed, or Studio
cut its request off and the same client has opened a session since.
"""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from connectors import catalog
from connectors.lib import config_cache, sql
from connectors.lib.database import write_transaction
from studio.calls.messaging import holds
from studio.calls.messaging.holds import State
from studio.calls.models import Call, Conversation, Status, Uncollected

JOINABLE_AFTER_ENDING = timedelta(minutes=5)


@dataclass(frozen=True)
class AskFirst:
    """Admission's answer when it needs the state of other processes' holds. Nothing was saved."""

    hold_ids: set[str]


class Ledger:
    """The uncollected calls that one group of new calls can join or supersede, locked.

    Its methods take the call's `Conversation` row, or None if the call names a run.
    """

    def __init__(self, calls: list[Call]) -> None:
        writes = [call for call in calls if call.is_write]
        found = sql.columns_of(
            Uncollected,
            ("call_id", "held_by", "is_first_hold"),
            {
                "likeness": {call.likeness for call in calls if call.hold and not call.is_write},
                "conversation_id": {call.conversation_id for call in writes},
                "heir_id": {call.key_id for call in writes if not call.run_id},
            },
        )
        loose = [pk for pk, held_by, is_first in found if not _is_being_made(held_by, is_first)]
        # Read again under the lock, because one may have been collected a moment ago.
        locked = sql.select(Uncollected, "call_id", loose, lock="wait")
        self._rows = sorted(locked, key=lambda row: row.pk)  # Oldest first.
        self._added: list[Uncollected] = []
        self._removed: list[UUID] = []

    def unknown_holds(self, call: Call, conversation: Conversation | None) -> set[str]:
        if call.holds_elsewhere is not None:
            return set()
        held_by = {row.held_by for row in self._about(call, conversation)}
        return {hold_id for hold_id in held_by if holds.state_here(hold_id) is None}

    def join(self, call: Call, conversation: Conversation | None) -> Call | None:
        """The earlier call that this one repeats, for which its client now waits."""
        for row in self._about(call, conversation) if call.hold else ():
            if row.likeness == call.likeness and _is_free(row, call):
                [earlier] = sql.select(Call, "id", [row.pk], without=("arguments_json",))
                if _can_be_joined(earlier) and not _has_written_since(row, earlier, conversation):
                    self._remove(row)
                    self._add(earlier.pk, call, conversation)
                    return earlier
        return None

    def enter(self, call: Call, conversation: Conversation | None) -> None:
        """Take note of a new call that was not refused."""
        for row in self._about(call, conversation) if call.is_write else ():
            self._come_between(row, call)
        # A read can simply be made again, so it gets a row only if it outlasts its request.
        if call.hold and not call.repeatable:
            self._add(call.pk, call, conversation)

    def save(self) -> None:
        sql.delete(Uncollected, call_id=self._removed)
        sql.insert(self._added)

    def _come_between(self, row: Uncollected, write: Call) -> None:
        state, is_own = _state(row, write), row.conversation_id == write.conversation_id
        if state in (State.WAITING, State.UNKNOWN):
            if is_own and not row.is_first_hold:
                row.likeness = ""  # The row stays, so that its request can be cancelled.
                sql.save([row], "likeness")
        elif is_own or row.is_handed_over:
            self._remove(row)
        else:  # Its own session may yet come back for it.
            row.heir_id = None
            sql.save([row], "heir_id")

    def _about(self, call: Call, conversation: Conversation | None) -> list[Uncollected]:
        return [
            row
            for row in self._rows
            if row.conversation_id == call.conversation_id
            or (conversation and _may_inherit(row, call))
            if call.is_write or (call.hold and row.likeness == call.likeness)
        ]

    def _add(self, call_id: UUID, call: Call, conversation: Conversation | None) -> None:
        assert call.hold
        row = new_row(call_id, call, conversation)
        row.held_by, row.request_digest = call.hold.id, call.hold.request_digest
        row.is_first_hold = call_id == call.pk
        if conversation and conversation.client_name:
            row.heir_id, row.client_name = call.key_id, conversation.client_name
        self._added.append(row)

    def _remove(self, row: Uncollected) -> None:
        self._rows.remove(row)
        self._removed.append(row.pk)


def new_row(call_id: UUID, asked: Call, conversation: Conversation | None) -> Uncollected:
    assert asked.conversation_id
    is_closed = bool(conversation and conversation.closed_at)
    return sql.new(
        Uncollected,
        call_id=call_id,
        conversation_id=asked.conversation_id,
        likeness=asked.likeness,
        heir_id=asked.key_id if is_closed else None,
        is_handed_over=is_closed,
    )


def forget_old() -> None:
    too_old = Q(call__ended_at__lt=timezone.now() - JOINABLE_AFTER_ENDING)
    old = list(Uncollected.objects.filter(too_old).values_list("pk", flat=True)[:20_000])
    with write_transaction():
        free = sql.select(Uncollected, "call_id", old, lock="skip")
        sql.delete(Uncollected, call_id=[row.pk for row in free])


def _state(row: Uncollected, call: Call) -> State:
    # A hold that began after the others were asked began while this call's client was waiting.
    elsewhere = call.holds_elsewhere or {}
    return holds.state_here(row.held_by) or elsewhere.get(row.held_by, State.WAITING)


def _is_free(row: Uncollected, call: Call) -> bool:
    """Where it is not known whether a client waits, joining cannot send anything twice."""
    if (state := _state(row, call)) == State.LAPSED:  # So Studio did not cut it off.
        return row.conversation_id == call.conversation_id or row.is_handed_over
    return state in (State.OVER, State.UNKNOWN)


def _is_being_made(held_by: str, is_first_hold: bool) -> bool:
    """A call that is made beside this one neither repeats it nor comes after it."""
    return is_first_hold and holds.state_here(held_by) == State.WAITING


def _may_inherit(row: Uncollected, call: Call) -> bool:
    if row.heir_id != call.key_id:
        return False
    if row.is_handed_over:
        return True
    if (session := call.client_session) is None or session.opened is None:
        return False
    return session.client_name == row.client_name and session.opened > row.pk


def _has_written_since(row: Uncollected, earlier: Call, heir: Conversation | None) -> bool:
    """Such a write may have come before the call was there to inherit."""
    if heir is None or heir.pk == row.conversation_id:
        return False
    later = Call.objects.filter(run=heir.automatic_run_id, pk__gt=earlier.pk, repeatable=False)
    snapshot = config_cache.current()
    for version_id, tool in later.exclude(status=Status.REFUSED).values_list("version", "tool"):
        pinned = version_id and snapshot.get(catalog.pinned, version_id)
        if not (pinned and pinned.tools[tool].read_only):
            return True
    return False


def _can_be_joined(call: Call) -> bool:
    is_recent = call.ended_at is None or timezone.now() - call.ended_at < JOINABLE_AFTER_ENDING
    return is_recent and call.status != Status.CANCELLED
