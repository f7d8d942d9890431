from django.db import models
from django.utils import timezone

from studio.accounts.models import Person
from studio.agents.models import Agent, Key


class Consent(models.Model):
    """A person's word that one MCP client may use one agent for them."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    client_name = models.CharField(max_length=100)
    request = models.JSONField()  # What the client asked for, as `provider.authorize` signed it.
    code_digest = models.CharField(max_length=64, unique=True)
    # Made when the code is redeemed. Access tokens stand for it, so revoking it ends them all.
    key = models.OneToOneField(Key, models.CASCADE, null=True, related_name="consent")
    refresh_digest = models.CharField(max_length=64, db_index=True, blank=True)
    spent_digest = models.CharField(max_length=64, db_index=True, blank=True)  # The one before.
    renewed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.client_name} as {self.agent}"
