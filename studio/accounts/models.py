import hashlib
import secrets
import uuid

from django.contrib.auth.models import AbstractUser
from django.db import models, transaction
from django.utils import timezone


class Person(AbstractUser):
    wants_email = models.BooleanField("Email me when a call waits for me", default=True)

    class Meta:
        verbose_name_plural = "people"
        ordering = ["username"]

    def __str__(self) -> str:
        name = self.get_full_name()
        return f"{name} ({self.username})" if name else self.username


class BearerSecret(models.Model):
    """A random secret that is shown once. Only its hash is kept."""

    PREFIX: str

    label = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.PREFIX}…{self.ending}"

    @staticmethod
    def digest_of(secret: str) -> str:
        # 256 random bits cannot be guessed, so a fast hash is enough.
        return hashlib.sha256(secret.encode()).hexdigest()

    @transaction.atomic
    def issue(self) -> str:
        secret = self.PREFIX + secrets.token_hex(32)
        self.digest, self.ending = self.digest_of(secret), secret[-4:]
        self.save()
        return secret

    @transaction.atomic
    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])


class PersonalToken(BearerSecret):
    """Lets a person's own programs list and decide their approvals."""

    PREFIX = "csp_"

    person = models.ForeignKey(Person, models.CASCADE, related_name="tokens")

    class Meta:
        ordering = ["-created_at"]


class SignInAttempt(models.Model):
    """One that has not succeeded."""

    username_digest = models.CharField(max_length=64, db_index=True)
    made_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Attempt at {self.made_at}"


class SecondFactor(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    person = models.OneToOneField(Person, models.CASCADE, related_name="+")
    last_step = (
        models.BigIntegerField()
    )  # The time step of the last code, which must not work again.
    recovery_digests = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Second factor of {self.person}"

    @property
    def secret_name(self) -> str:
        return f"person/{self.person_id}/second-factor"


class Identity(models.Model):
    """A person's account at an OpenID Connect provider."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint("issuer", "subject", name="identity_once")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Organisation(models.Model):
    """Has no table. It gives the organisation's settings a page and permissions in the admin."""

    class Meta:
        managed = False
        verbose_name_plural = "organisation"
        default_permissions = ("view",)
        permissions = [
            ("reveal_signing_secret", "Can reveal the webhook signing secret"),
            ("rotate_signing_secret", "Can rotate the webhook signing secret"),
        ]

    def __str__(self) -> str:
        return "Organisation"
