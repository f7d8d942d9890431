import zlib
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone
from uuid_utils.compat import uuid7

from connectors.lib.people import Person

MAX_NOTE_LENGTH = 2000
MAX_GRANT_MINUTES = 7 * 24 * 60
USUAL_GRANT_MINUTES = (5, 10, 15, 60, 480)


def new_id() -> Any:
    """Ordered by time, so that inserts stay at the end of the index."""
    return uuid7()


def _duration(minutes: int) -> str:
    if minutes >= 120 and minutes % 60 == 0:
        return f"{minutes // 60} hours"
    return "1 minute" if minutes == 1 else f"{minutes} minutes"


class Requester(models.Model):
    """Something that asks for approvals, and the people who answer for it."""

    name = models.CharField(max_length=100)
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Decides a call when there are no approvers and the run is for nobody.",
    )
    approvers = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        blank=True,
        related_name="+",
        help_text="Any one of them can decide a call. So can the person that the run is for.",
    )

    grant_minutes = models.PositiveIntegerField(
        "longest grant, in minutes",
        default=0,
        validators=[MaxValueValidator(MAX_GRANT_MINUTES)],
        help_text="Lets approvers allow a tool for a run, or for up to this long. 0 means never.",
    )

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Status(models.TextChoices):
    WAITING = "waiting"
    ALLOWED = "allowed"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


def _is_addressed_to(user: Person) -> Q:
    """Worked out on each use, so a change of approvers holds for calls already waiting."""
    active = get_user_model().objects.filter(is_active=True)
    # Someone who is excluded must not be the reason that nobody else is asked.
    eligible = active.exclude(pk=Coalesce(OuterRef("excluded"), 0))
    approvers = Requester.approvers.through.objects.filter(requester=OuterRef("requester"))
    others = approvers.filter(person__is_active=True).exclude(
        person=Coalesce(OuterRef("excluded"), 0)
    )
    nobody_else = ~Exists(eligible.filter(pk=OuterRef("person"))) & ~Exists(others)
    last_resort = Q(requester__owner=user)
    if user.is_superuser:
        last_resort |= ~Q(Exists(eligible.filter(pk=OuterRef("requester__owner"))))
    usual = Q(person=user) | Exists(approvers.filter(person=user)) | (nobody_else & last_resort)
    named = Exists(Need.objects.filter(approval=OuterRef("pk"), group__user=user))
    return ((usual & Q(for_groups_only=False)) | named) & ~Q(excluded=user.pk)


def _is_allowed_by(user: Person) -> Q:
    theirs = Approval.allowed_by.through.objects.filter(approval=OuterRef("pk"), person=user)
    return Q(Exists(theirs))


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def waiting(self) -> "ApprovalQuerySet":
        return self.filter(status=Status.WAITING, expires_at__gt=timezone.now())

    def addressed_to(self, user: Person) -> "ApprovalQuerySet":
        return self.filter(_is_addressed_to(user))

    def awaiting(self, user: Person) -> "ApprovalQuerySet":
        """Waiting, and not already allowed by this person."""
        return self.waiting().exclude(_is_allowed_by(user))

    def awaiting_others(self, user: Person) -> "ApprovalQuerySet":
        """Allowed by this person, and still waiting."""
        return self.waiting().filter(allowed_by=user)

    def answered_by(self, user: Person) -> "ApprovalQuerySet":
        return self.filter(Q(decided_by=user) | _is_allowed_by(user))

    def no_longer_awaiting(self, user: Person) -> "ApprovalQuerySet":
        """Ended, or allowed by this person."""
        return self.filter(Q(decided_at__isnull=False) | _is_allowed_by(user))

    def open_to(self, user: Person) -> "ApprovalQuerySet":
        """Those that the user may see and, while they wait, decide."""
        if user.has_perm("approvals.decide_for_others"):
            return self.all()
        return self.addressed_to(user) | self.answered_by(user)

    def readable_by(self, user: Person) -> "ApprovalQuerySet":
        """Also those made for the user, which a rule may keep them from deciding."""
        return self.open_to(user) | self.filter(person=user)

    def with_people(self) -> "ApprovalQuerySet":
        """With all that is needed to say who asked, who has allowed and what that did."""
        related = self.select_related("requester", "person", "decided_by", "grant")
        return related.prefetch_related("allowed_by__groups", "needs")


class Approval(models.Model):
    """A question put to people, with a copy of everything that they are shown."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    requester = models.ForeignKey(Requester, models.PROTECT, db_index=False)
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    connector_name = models.CharField(max_length=100)
    tool = models.TextField()
    tool_description = models.TextField(blank=True)
    can_change_data = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    # What a grant would cover, in the requester's own terms.
    tool_name = models.CharField(max_length=200, blank=True)
    version_id = models.UUIDField(null=True)
    run_id = models.UUIDField(null=True)

    why = models.TextField(blank=True)  # Empty if it is the tool's switch that asks.
    tool_changed = models.BooleanField(default=False)
    tool_digest = models.CharField(max_length=16, blank=True)
    needs_text = models.TextField(blank=True)  # Its `needs` in words.
    for_groups_only = models.BooleanField(default=False)
    excluded = models.BigIntegerField(null=True)  # The person's id, if they may not allow it.
    allowed_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    is_announced = models.BooleanField(default=False)

    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    decided_at = models.DateTimeField(null=True, db_index=True)
    note = models.TextField(blank=True)
    # What the requester reports: what came of an allowed one, or why a waiting one could not run.
    outcome = models.TextField(blank=True)
    went_wrong = models.BooleanField(default=False)
    arguments_json = models.TextField()

    objects = ApprovalQuerySet.as_manager()

    unsaved_needs: Sequence["Need"] = ()
    caution = ""  # See `approvals.cautions`.

    class Meta:
        default_permissions = ()
        permissions = [("decide_for_others", "Can decide approvals addressed to other people")]
        indexes = [
            models.Index("status", "expires_at", name="approval_due"),
            models.Index("requester", "status", name="approval_of_requester"),
            models.Index(
                "expires_at",
                name="approval_unannounced",
                condition=Q(status="waiting", is_announced=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.connector_name} · {self.tool}"

    def get_absolute_url(self) -> str:
        return reverse("approval", settings.ROOT_URLCONF, args=[self.pk])

    @property
    def url(self) -> str:
        return settings.STUDIO_URL + self.get_absolute_url()

    @property
    def state(self) -> str:
        """The status, counting one whose time is up as expired before the sweep gets to it."""
        overdue = self.status == Status.WAITING and self.expires_at <= timezone.now()
        return Status.EXPIRED if overdue else self.status

    @property
    def grant_choices(self) -> list[tuple[int | str, str]]:
        most = 0 if self.why else self.requester.grant_minutes
        lengths = [minutes for minutes in USUAL_GRANT_MINUTES if minutes < most] + [most]
        return [("run", "this run"), *((n, _duration(n)) for n in lengths)] if most else []

    @property
    def allowers(self) -> list[Person]:
        return sorted(self.allowed_by.all(), key=lambda person: person.username)

    @property
    def lapsed_allowers(self) -> list[Person]:
        """Those whose Allow counts towards none of its needs any more."""
        needs = self.needs.all()
        return [each for each in self.allowers if not any(need.counts(each) for need in needs)]

    @property
    def warnings(self) -> list[str]:
        """Why allowing it would be of no use, and what to consider first."""
        return [text for text in (self.outcome, self.caution) if text]

    @property
    def notices_mark(self) -> str:
        """By which an open page says which warnings and which allowers it already shows."""
        if self.state != Status.WAITING or not (self.warnings or self.needs_text):
            return ""
        people = [self.allowers, self.lapsed_allowers] if self.needs_text else []
        return str(zlib.crc32(repr([self.warnings, people]).encode()))

    @property
    def seconds_left(self) -> int:
        return max(0, int((self.expires_at - timezone.now()).total_seconds()))


class Need(models.Model):
    """So many different people must allow an approval, from a group or else from anyone."""

    approval = models.ForeignKey(Approval, models.CASCADE, related_name="needs")
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+")
    group_name = models.CharField(max_length=150, blank=True)
    count = models.PositiveSmallIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        people = "1 person" if self.count == 1 else f"{self.count} people"
        return f"{people} from {self.group_name}" if self.group_name else people

    def counts(self, person: Person) -> bool:
        """By how things stand now. Nobody is a member of a group that was deleted."""
        return person.is_active and (
            not self.group_name or any(group.pk == self.group_id for group in person.groups.all())
        )
