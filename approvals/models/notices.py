from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.models.approval import Requester, new_id


class Channel(models.Model):
    """A way of telling people that calls are waiting."""

    class Kind(models.TextChoices):
        EMAIL = "email", "Email to those who decide"
        SLACK = "slack", "Slack incoming webhook"
        WEBHOOK = "webhook", "Signed webhook"

    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.SLACK)
    enabled = models.BooleanField("switched on", default=True)
    requesters = models.ManyToManyField(
        Requester,
        blank=True,
        related_name="+",
        verbose_name="agents",
        help_text="With none chosen, it is for every agent.",
    )
    for_everyone = models.BooleanField(default=True, editable=False)  # Not just `requesters`.
    with_arguments = models.BooleanField(
        "include the arguments",
        default=False,
        help_text="Whoever can read the message then sees them, without signing in.",
    )
    last_error = models.TextField(blank=True, editable=False)

    class Meta:
        verbose_name = "notification channel"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def secret_name(self) -> str:
        """Of its URL. Slack's is a credential."""
        return f"channel/{self.pk}"


class Delivery(models.Model):
    """A message that `approvals.outbox` sends, at least once."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    tried_at = models.DateTimeField(null=True, db_index=True)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True


class Notice(Delivery):
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notices")
    person = models.ForeignKey(  # For an email.
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    approval_ids = models.JSONField(default=list)  # None at all makes it a test.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Notice for {self.channel}"
