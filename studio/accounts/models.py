import hashlib
import secrets

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class Person(AbstractUser):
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

    def issue(self) -> str:
        secret = self.PREFIX + secrets.token_hex(32)
        self.digest, self.ending = self.digest_of(secret), secret[-4:]
        self.save()
        return secret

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
