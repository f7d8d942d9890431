from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone
from uuid_utils.compat import uuid7

MAX_NOTE_LENGTH = 2000


def new_id() -> Any:
    """Ordered by time, so that inserts stay at the end of the index."""
    return uuid7()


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


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def waiting(self) -> "ApprovalQuerySet":
        return self.filter(status=Status.WAITING, expires_at__gt=timezone.now())

    def addressed_to(self, user: Any) -> "ApprovalQuerySet":
        """Worked out on each use, so a change of approvers holds for calls already waiting."""
        active = get_user_model().objects.filter(is_active=True)
        approvers = Requester.approvers.through.objects.filter(requester=OuterRef("requester"))
        nobody_else = ~Exists(active.filter(pk=OuterRef("person"))) & ~Exists(
            approvers.filter(person__is_active=True)
        )
        last_resort = Q(requester__owner=user)
        if user.is_superuser:
            last_resort |= ~Q(Exists(active.filter(pk=OuterRef("requester__owner"))))
        return self.filter(
            Q(person=user) | Exists(approvers.filter(person=user)) | (nobody_else & last_resort)
        )

    def open_to(self, user: Any) -> "ApprovalQuerySet":
        """Those that the user may see and, while they wait, decide."""
        if user.has_perm("approvals.decide_for_others"):
            return self.all()
        return self.addressed_to(user) | self.filter(decided_by=user)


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

    class Meta:
        default_permissions = ()
        permissions = [("decide_for_others", "Can decide approvals addressed to other people")]
        indexes = [
            models.Index("status", "expires_at", name="approval_due"),
            models.Index("requester", "status", name="approval_of_requester"),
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
    def seconds_left(self) -> int:
        return max(0, int((self.expires_at - timezone.now()).total_seconds()))
