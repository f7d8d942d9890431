"""Bringing the database up to date before a command uses it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.files import locks
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from approvals.models import Channel
from studio import home
from studio.accounts.actions import GROUPS, group
from studio.calls.upkeep import restoring

ADVISORY_LOCK = 0x53747564  # Any number that is ours.


def migrate_if_needed() -> None:
    with _one_at_a_time():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            for name in GROUPS:
                group(name)
            if not Channel.objects.filter(kind=Channel.Kind.EMAIL).exists():
                Channel.objects.create(kind=Channel.Kind.EMAIL, name="Email")
        restoring.check()
    connection.close()


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (home.folder() / "migrate.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
