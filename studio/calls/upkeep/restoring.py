"""Noticing that the database is a restored copy, whose open calls may have run since."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import F, Value
from django.db.models.functions import Concat
from django.dispatch import receiver

from approvals.models import Approval
from connectors.lib.database import write_transaction
from studio.calls import endings, transitions
from studio.calls.models import Call, Origin, Status

CAUSE = "It was queued when the backup was made from which Studio has been restored."
WARNING = "This request is from a restored backup. It may have been allowed and run since. "

_is_behind = True  # Since the generation last grew, Studio has started or made a write.


def check() -> None:
    """Must run before any worker starts, in one process at a time."""
    here, reached = _identity(), _generation_reached()
    origin = Origin.objects.first()
    if origin and origin.identity == here and origin.generation >= reached:
        return
    with write_transaction():
        if origin:
            queued = Call.objects.filter(status=Status.QUEUED, repeatable=False)
            calls = queued.defer("arguments_json")
            transitions.end([(call, call.ending_unknown(CAUSE)) for call in calls])
            unwarned = Approval.objects.waiting().exclude(why__startswith=WARNING)
            unwarned.update(why=Concat(Value(WARNING), "why"))
        Origin.objects.update_or_create(pk=1, defaults={"identity": here, "generation": reached})


@receiver(endings.ended)
def _note_writes(calls: list[Call], **_: Any) -> None:
    global _is_behind
    _is_behind = _is_behind or not all(call.repeatable for call in calls)


def outdate_backups() -> None:
    """So that a backup made before now is recognised, even if it is put back in the same folder."""
    global _is_behind
    if connection.vendor != "sqlite" or not _is_behind:
        return
    _is_behind = False
    with write_transaction():
        Origin.objects.update(generation=F("generation") + 1)
        origin = Origin.objects.first()
    if origin:  # After the commit, so that the file is never ahead of the database.
        with suppress(OSError):  # The disk is full.
            _beside_database("generation").write_text(str(origin.generation))


def leave_one_file() -> None:
    """On stopping. SQLite would replay a log that is left over on top of a restored backup."""
    if connection.vendor == "sqlite":
        with suppress(DatabaseError), connection.cursor() as cursor:  # The disk is full.
            outdate_backups()
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _generation_reached() -> int:
    if connection.vendor == "sqlite":
        with suppress(FileNotFoundError, ValueError):  # A power cut can leave it half written.
            return int(_beside_database("generation").read_text())
    return 0


def _beside_database(suffix: str) -> Path:
    return Path(f"{connection.settings_dict['NAME']}.{suffix}")


def _identity() -> str:
    """Something about the database that a backup of it does not contain."""
    if connection.vendor == "sqlite":
        if not (beside := _beside_database("id")).exists():
            beside.write_text(secrets.token_hex(16))
        about = beside.stat()  # A copy of the whole folder has another inode or time.
        return f"{beside.read_text()}/{about.st_ino}/{about.st_mtime_ns}"
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT system_identifier || '/' || %s::regclass::oid FROM pg_control_system()",
            [Call._meta.db_table],
        )
        return cursor.fetchone()[0]
