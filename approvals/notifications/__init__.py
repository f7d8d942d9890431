"""Telling people about waiting calls. Those that come in a burst share one message."""

import asyncio
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import EmailMessage
from django.db.models import Max, Q
from django.db.models.signals import m2m_changed, post_delete
from django.dispatch import receiver
from django.utils import timezone

from approvals.models import Approval, ApprovalQuerySet, Channel, Need, Notice, Requester
from approvals.notifications.messages import MOST_LISTED, Message
from approvals.outbox import Outbox, Send
from connectors.egress import rules
from connectors.failures import Failure
from connectors.lib import config_cache, text
from connectors.lib.database import write_transaction
from connectors.lib.people import Person
from connectors.vault import store
from connectors.webhooks import events, signing

MOST_AT_ONCE = 1000


class CannotTest(Exception):
    """For a reason that says nothing about whether the channel works."""


def announce() -> None:
    """Add each new approval to the next notice of everyone who should hear of it."""
    new = Approval.objects.waiting().filter(is_announced=False)
    if not new.exists():
        return
    with write_transaction():
        # The lock keeps two sweeps from making two notices.
        channels = list(Channel.objects.select_for_update(no_key=True).order_by("pk"))
        found = Approval.objects.filter(
            pk__in=list(new.values_list("pk", flat=True)[:MOST_AT_ONCE])
        )
        for channel in (channel for channel in channels if channel.enabled):
            chosen = channel.requesters.all()
            for person, theirs in _audience(
                channel, found if channel.for_everyone else found.filter(requester__in=chosen)
            ):
                if ids := list(theirs.values_list("pk", flat=True)):
                    _add(channel, person, ids)
        found.update(is_announced=True)


def _audience(channel: Channel, found: ApprovalQuerySet) -> Iterator[tuple[Any, ApprovalQuerySet]]:
    if channel.kind != Channel.Kind.EMAIL:
        yield None, found
    elif settings.STUDIO_EMAIL_URL:
        agents = Requester.objects.filter(pk__in=found.values("requester"))
        members = get_user_model().objects.filter(
            groups__in=Need.objects.filter(approval__in=found).values("group")
        )
        sources = (
            found.values("person"),
            agents.values("owner"),
            agents.values("approvers"),
            members.values("pk"),
        )
        possible = Q(is_superuser=True)
        for source in sources:
            possible |= Q(pk__in=source)
        people = get_user_model().objects.filter(possible, is_active=True, wants_email=True)
        for person in people.exclude(email=""):
            yield person, found.addressed_to(person)


def _add(channel: Channel, person: Person, approval_ids: list[UUID]) -> None:
    theirs = Notice.objects.filter(channel=channel, person=person)
    notice = theirs.filter(attempts=0).exclude(approval_ids=[]).select_for_update().first()
    if notice is None:
        notice = Notice(channel=channel, person=person)
        if last := theirs.exclude(approval_ids=[]).aggregate(last=Max("tried_at"))["last"]:
            notice.due_at = max(
                timezone.now(), last + timedelta(seconds=settings.STUDIO_NOTIFY_SECONDS)
            )
    notice.approval_ids = [*notice.approval_ids, *map(str, approval_ids)][-10 * MOST_AT_ONCE :]
    notice.save()


def send_test(channel: Channel, *, by: Person) -> None:
    """Raises `CannotTest`. A test of mail goes to the person who asks for it."""
    is_mail = channel.kind == Channel.Kind.EMAIL
    if is_mail and not settings.STUDIO_EMAIL_URL:
        raise CannotTest("Set STUDIO_EMAIL_URL to send mail.")
    if is_mail and not by.email:
        raise CannotTest("A test goes to your own email address, and you have none.")
    Notice.objects.create(channel=channel, person=by if is_mail else None)


def _prepare(notice: Notice) -> Send | None:
    channel, person = notice.channel, notice.person
    if person and not (person.email and person.is_active):  # Since the notice was made.
        return None
    waiting = Approval.objects.waiting().filter(pk__in=notice.approval_ids)
    if person:
        waiting = waiting.addressed_to(person).awaiting(person)
    listed = list(waiting.select_related("requester", "person").order_by("pk")[:MOST_LISTED])
    if notice.approval_ids and not (listed and channel.enabled):
        return None
    message = Message(listed, waiting.count(), channel.with_arguments)
    if person:
        mail = EmailMessage(message.headline, message.as_text(), to=[person.email])
        mail.extra_headers["Auto-Submitted"] = "auto-generated"
        return partial(asyncio.to_thread, _send_mail, mail)
    is_slack = channel.kind == Channel.Kind.SLACK
    if not (url := store.get(channel.secret_name).get("url")):
        raise Failure("needs_credential", "It has no URL.")
    return partial(
        events.post,
        url,
        config_cache.current().get(rules.load),
        message.for_slack() if is_slack else message.for_programs(),
        message_id=f"msg_{notice.pk.hex}",
        secret=None if is_slack else signing.secret(),
    )


def _send_mail(mail: EmailMessage) -> None:
    if not settings.STUDIO_EMAIL_URL:
        raise Failure("unreachable", "Mail needs STUDIO_EMAIL_URL.")
    try:
        mail.send()
    except (OSError, ValueError) as error:
        raise Failure("unreachable", text.excerpt(f"The mail was not sent: {error}", 300)) from None


def _report(notice: Notice, error: str) -> None:
    Channel.objects.filter(pk=notice.channel_id).exclude(last_error=error).update(last_error=error)


outbox = Outbox(Notice.objects.select_related("channel", "person"), _prepare, _report)


@receiver(m2m_changed, sender=Channel.requesters.through)
def _note_choice(instance: Channel, **_: Any) -> None:
    """Deleting its last agent sends no such signal, and so does not open it to all the others."""
    Channel.objects.filter(pk=instance.pk).update(for_everyone=not instance.requesters.exists())


@receiver(post_delete, sender=Channel)
def _forget_url(instance: Channel, **_: Any) -> None:
    store.put(instance.secret_name, {})
