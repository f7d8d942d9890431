"""Renewing tokens before they expire, so that no call has to wait for it."""

from contextlib import suppress
from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from connectors import catalog
from connectors.connections import actions
from connectors.failures import Failure
from connectors.lib import loop
from connectors.models import Authorization, Connection, Connector, Draft
from connectors.signin import renewal
from connectors.signin.base import Login


@shared_task
def sweep() -> None:
    now = timezone.now()
    Authorization.objects.filter(created_at__lt=now - actions.AUTHORIZATION_LIFE).delete()
    # Made while testing a connector that was never saved.
    old = Connection.objects.filter(created_at__lt=now - timedelta(hours=1))
    unsaved = old.exclude(connector_id__in=Connector.objects.values("pk"))
    unsaved.exclude(connector_id__in=Draft.objects.values("connector_id")).delete()

    due = Connection.objects.filter(renew_at__lte=now)
    for pk, generation in due.order_by("renew_at").values_list("pk", "generation")[:200]:
        if due.filter(pk=pk).update(renew_at=now + renewal.LEASE):
            renew.delay(str(pk), generation)


@shared_task
def renew(connection_id: str, generation: int) -> None:
    row = Connection.objects.filter(pk=connection_id, generation=generation).first()
    if row is None:
        return
    if (row.person is None or row.person.is_active) and (login := _login_of(row)):
        loop.spawn(_renew(login, row), must_finish=True)
    else:  # Nothing uses it now. If something does again, the first call renews it.
        Connection.objects.filter(pk=row.pk).update(renew_at=None)


def _login_of(row: Connection) -> Login | None:
    for version in catalog.versions_in_use(
        Connector.objects.filter(pk=row.connector_id, enabled=True)
    ):
        with suppress(Failure):
            if (login := actions.login_for(version)).binding == row.binding:
                return login
    return None


async def _renew(login: Login, row: Connection) -> None:
    with suppress(Failure):  # It is on the row.
        await renewal.usable(login, row.pk, not_this=row.generation)
