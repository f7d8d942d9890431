"""Noticing that the database is a restored copy, whose open calls may have run since."""

import secrets
from pathlib import Path

from django.db import connection
from django.db.models import F, Value
from django.db.models.functions import Concat

from approvals.models import Approval
from connectors.lib.database import write_transaction
from studio.calls import transitions
from studio.calls.models import Call, Origin, Status

CAUSE = "It was queued when the backup was made from which Studio has been restored."
WARNING = "This request is from a restored backup. It may have been allowed and run since. "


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


def outdate_backups() -> None:
    """So that a backup made before now is recognised, even if it is put back in the same folder."""
    if connection.vendor == "sqlite":
        with write_transaction():
            Origin.objects.update(generation=F("generation") + 1)
            origin = Origin.objects.first()
        if origin:  # After the commit, so that the file is never ahead of the database.
            _beside_database("generation").write_text(str(origin.generation))


def _generation_reached() -> int:
    if connection.vendor == "sqlite" and (file := _beside_database("generation")).exists():
        return int(file.read_text() or 0)
    return 0


def _beside_database(suffix: str) -> Path:
    return Path(f"{connection.settings_dict['NAME']}.{suffix}")


def _identity() -> str:
    """Something about the database that a backup of it does not contain."""
    if connection.vendor == "sqlite":
        if not (beside := _beside_database("id")).exists():
            beside.write_text(secrets.token_hex(16))
        return beside.read_text()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT system_identifier || '/' || %s::regclass::oid FROM pg_control_system()",
            [Call._meta.db_table],
        )
        return cursor.fetchone()[0]
