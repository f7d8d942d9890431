from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Group, Permission
from django.contrib.auth.tokens import default_token_generator
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from studio.accounts.models import Person

EDITORS = "Connector editors"


def invitation_link(person: Person) -> str:
    """The link stops working once it has set a password, or after three days."""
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


def editors() -> Group:
    """They set up connectors and agents, and read calls. People, policy and network stay closed."""
    group, is_new = Group.objects.get_or_create(name=EDITORS)
    if is_new:
        apps = ["connectors", "agents", "calls"]
        theirs = Permission.objects.filter(content_type__app_label__in=apps)
        group.permissions.set(theirs.exclude(content_type__model="policyrule"))
    return group


def make_staff(person: Person) -> None:
    person.is_staff = True
    person.save(update_fields=["is_staff"])
    person.groups.add(editors())
