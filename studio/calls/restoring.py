"""Noticing that the database is a restored copy, whose open calls may have run since."""

import secrets
from pathlib import Path

from django.db import connection
from django.db.models import Value
from django.db.models.functions import Concat

from approvals.models import Approval
from connectors.database import write_transaction
from studio.calls import executor, transitions
from studio.calls.models import Call, Origin, Status

CAUSE = "It was queued when the backup was made from which Studio has been restored."
WARNING = "This request is from a restored backup. It may have been allowed and run since. "


def check() -> None:
    """Must run before any worker starts, in one process at a time."""
    here = _identity()
    if (origin := Origin.objects.first()) and origin.identity == here:
        return
    with write_transaction():
        if origin:
            queued = Call.objects.filter(status=Status.QUEUED, repeatable=False)
            calls = queued.defer("arguments_json")
            transitions.end([(call, executor.outcome_unknown(call, CAUSE)) for call in calls])
            unwarned = Approval.objects.waiting().exclude(why__startswith=WARNING)
            unwarned.update(why=Concat(Value(WARNING), "why"))
        Origin.objects.update_or_create(pk=1, defaults={"identity": here})


def _identity() -> str:
    """Something about the database that a backup of it does not contain."""
    if connection.vendor == "sqlite":
        if not (beside := Path(f"{connection.settings_dict['NAME']}.id")).exists():
            beside.write_text(secrets.token_hex(16))
        return beside.read_text()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT system_identifier || '/' || %s::regclass::oid FROM pg_control_system()",
            [Call._meta.db_table],
        )
        return cursor.fetchone()[0]
