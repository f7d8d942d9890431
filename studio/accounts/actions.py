from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Group, Permission
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.contrib.auth.tokens import default_token_generator
from django.db.models import Q
from django.dispatch import receiver
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from connectors.audit import log
from studio.accounts import identities
from studio.accounts.models import Person, SecondFactor
from studio.refusal import Refusal

EDITORS = "Connector editors"
_SET_UP = Q(content_type__app_label__in=["connectors", "agents", "calls"]) | Q(
    content_type__app_label="approvals", content_type__model__in=["rule", "grant"]
)
_ADMINISTRATORS = Q(content_type__model="policyrule") | Q(codename="change_organisation_rules")
_READABLE = Q(content_type__app_label__in=["egress", "audit", "approvals"])
GROUPS = {
    EDITORS: _SET_UP & ~_ADMINISTRATORS,
    "Approvers": Q(codename="decide_for_others"),
    "Auditors": (_SET_UP | _READABLE) & Q(codename__startswith="view_"),
}


def objection_to_password(person: Person) -> str:
    """Why a password would not sign them in, and so an invitation must not either."""
    if not person.is_active:
        return f"{person} is deactivated."
    if not identities.may_use_password(person):
        return f"{person} signs in with single sign-on, and cannot use a password."
    return ""


def invitation_link(person: Person) -> str:
    """The link stops working once it has set a password, or after three days."""
    if objection := objection_to_password(person):
        raise Refusal("not_invitable", objection)
    log.record("invited", person)
    token = default_token_generator.make_token(person)
    uid = urlsafe_base64_encode(str(person.pk).encode())
    return settings.STUDIO_URL + reverse("invitation", args=[uid, token])


def administrator_without_password() -> Person | None:
    """While no administrator can sign in, the one to invite. There is no default password."""
    administrators = Person.objects.filter(is_superuser=True, is_active=True)
    if administrators.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists():
        return None
    if first := administrators.order_by("pk").first():
        return first
    taken = set(
        Person.objects.filter(username__startswith="admin").values_list("username", flat=True)
    )
    names = ["admin", *(f"admin{number}" for number in range(2, len(taken) + 2))]
    return Person.objects.create_superuser(next(name for name in names if name not in taken))


@receiver(user_logged_in)
def _record_sign_in(user: Person, **_: Any) -> None:
    needs_code = SecondFactor.objects.filter(person=user).exists()
    log.record("began signing in" if needs_code else "signed in", user, by=user)


@receiver(user_login_failed)
def _record_failure(credentials: dict[str, Any], **_: Any) -> None:
    """Only for a name that exists: any other may be a password in the wrong box."""
    if person := Person.objects.filter(username=credentials.get("username")).first():
        log.record("failed to sign in", person)


def group(name: str) -> Group:
    """One of the ready-made groups. Once it exists, its permissions are the administrators'."""
    found, is_new = Group.objects.get_or_create(name=name)
    if is_new:
        found.permissions.set(Permission.objects.filter(GROUPS[name]))
    return found


def make_staff(person: Person) -> None:
    person.is_staff = True
    person.save(update_fields=["is_staff"])
    person.groups.add(group(EDITORS))
