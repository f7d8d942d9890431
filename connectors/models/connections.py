import uuid

from django.conf import settings
from django.db import models

from connectors import failures


class Connection(models.Model):
    """A person's account or keys, or the token that a connector's calls share.

    The values are in the vault. Connecting again makes a new row, and so a new session.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    connector_id = models.UUIDField(db_index=True)  # No foreign key: a tester connects before v1.
    binding = models.CharField(max_length=64)  # See `Login.binding`.
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    generation = models.PositiveIntegerField(default=0)  # Counts renewals.
    renew_at = models.DateTimeField(null=True, db_index=True)
    renewing_until = models.DateTimeField(null=True)  # Whoever set this is the one who renews.
    failed_at = models.DateTimeField(null=True)
    failure = models.JSONField(null=True)  # Of the last renewal: code, message and detail.
    lapsed = models.BooleanField(default=False)  # The person has to connect again.

    # See `connectors.connections.standing`.
    check_at = models.DateTimeField(null=True, db_index=True)  # When a worker should try it.
    checked_at = models.DateTimeField(null=True)
    check_code = models.CharField(max_length=40, blank=True)  # Of the failure, if it met one.

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["binding", "person"], name="connection_of_person")]
        constraints = [
            models.UniqueConstraint(
                "binding", name="connection_shared", condition=models.Q(person=None)
            ),
        ]

    def __str__(self) -> str:
        return f"Connection {self.pk}"

    @property
    def secret_name(self) -> str:
        return f"connection/{self.pk}"

    @property
    def is_accepted(self) -> bool:
        return bool(self.checked_at) and not self.check_code

    @property
    def is_rejected(self) -> bool:
        return self.check_code in failures.TURNED_AWAY

    @property
    def check_label(self) -> str:
        return failures.label(self.check_code)


class Authorization(models.Model):
    """A person's visit to a provider, from which they have not come back yet."""

    state_digest = models.CharField(max_length=64, primary_key=True)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Authorization by {self.person}"

    @property
    def secret_name(self) -> str:
        return f"authorization/{self.pk}"
