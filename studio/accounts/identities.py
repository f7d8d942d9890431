"""Who a person from the OpenID Connect provider is in Studio, and which groups they are in."""

import re
from datetime import timedelta
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.utils import timezone

from connectors.audit import log
from connectors.audit.models import Via
from connectors.lib import text
from studio.accounts.models import Identity, Person
from studio.refusal import Refusal

Claims = dict[str, Any]
VOUCHED_FOR = timedelta(days=7)


@transaction.atomic
@log.acting(Via.PAGE, lambda: "(the provider)")
def person_for(claims: Claims, *, link_to: Person | None = None) -> Person:
    """A name is never enough to be taken for someone who is already here."""
    whose = {"issuer": settings.STUDIO_OIDC_ISSUER, "subject": text.excerpt(str(claims["sub"]))}
    identity = Identity.objects.filter(**whose).first()
    if identity and link_to and identity.person != link_to:
        raise Refusal("linked", "That account already signs in as someone else.")
    if identity is None:
        person = link_to or _with_same_address(claims) or _newcomer(claims)
        identity = Identity.objects.create(person=person, **whose)
        log.record("changed", person, [f"Single sign-on: linked to {identity}"], by=person)
    if not identity.person.is_active:
        raise Refusal("person_inactive", "You are deactivated here. Ask an administrator.")
    Identity.objects.filter(pk=identity.pk).update(seen_at=timezone.now())
    _follow_groups(identity.person, claims.get(settings.STUDIO_OIDC_GROUPS_CLAIM))
    return identity.person


def is_linked(person: Person) -> bool:
    return person.identities.filter(issuer=settings.STUDIO_OIDC_ISSUER).exists()


def may_use_password(person: Person) -> bool:
    """A password would outlast what the provider says. Superusers keep it for an outage."""
    return person.is_superuser or not is_linked(person)


def is_overdue(person: Person) -> bool:
    """Whether it is too long since the provider vouched for them and their groups."""
    since = timezone.now() - VOUCHED_FOR
    return person.identities.filter(issuer=settings.STUDIO_OIDC_ISSUER, seen_at__lt=since).exists()


def _verified_email(claims: Claims) -> str:
    return _text(claims, "email", 254) if claims.get("email_verified") is True else ""


def _with_same_address(claims: Claims) -> Person | None:
    same = list(Person.objects.exclude(email="").filter(email__iexact=_verified_email(claims)))
    is_free = len(same) == 1 and not is_linked(same[0])
    return same[0] if is_free else None


def _newcomer(claims: Claims) -> Person:
    wanted = (
        _text(claims, "preferred_username", 140)
        or _text(claims, "email", 140)
        or _text(claims, "sub", 140)
    )
    stem = Person.normalize_username(re.sub(r"[^\w.@+-]", "_", wanted))[:140]
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return Person.objects.create_user(
        next(name for name in names if not Person.objects.filter(username__iexact=name).exists()),
        # Rules can go by the address, and another person could be matched by it.
        email=_verified_email(claims),
        first_name=_text(claims, "given_name", 150),
        last_name=_text(claims, "family_name", 150),
    )


def _text(claims: Claims, name: str, length: int) -> str:
    return text.excerpt(value)[:length] if isinstance(value := claims.get(name), str) else ""


def _follow_groups(person: Person, claimed: Any) -> None:
    """Only the groups that are mapped. Administrators look after the others."""
    if not (mapping := settings.STUDIO_OIDC_GROUPS):
        return
    claimed = claimed if isinstance(claimed, list) else [claimed]
    wanted = {ours for theirs, ours in mapping if theirs in claimed}
    had_admin_work = _has_admin_work(person)
    person.groups.remove(*person.groups.filter(name__in={ours for _, ours in mapping} - wanted))
    person.groups.add(*(Group.objects.get_or_create(name=name)[0] for name in wanted))
    if (has_admin_work := _has_admin_work(person)) != had_admin_work and not person.is_superuser:
        person.is_staff = has_admin_work
        person.save(update_fields=["is_staff"])


def _has_admin_work(person: Person) -> bool:
    theirs = Permission.objects.filter(group__user=person) | person.user_permissions.all()
    return theirs.exclude(codename="decide_for_others").exists()
