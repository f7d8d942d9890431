from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from connectors.models.setup import Connector


class PolicyRule(models.Model):
    """See `connectors.policy`."""

    class Effect(models.TextChoices):
        BLOCK = "block"
        ALLOW = "allow"

    effect = models.CharField(
        max_length=10,
        choices=Effect,
        default=Effect.BLOCK,
        help_text="A block always wins. Once any rule allows, whatever no rule allows is blocked.",
    )
    host = models.CharField(
        "host pattern",
        max_length=253,
        blank=True,
        validators=[
            RegexValidator(r"^[\w.*-]+\Z", "Enter only a host, without https:// or a port.")
        ],
        help_text="Such as crm.example.com, or *.example.com for the hosts under it.",
    )
    signin = models.CharField("sign-in method", max_length=30, blank=True)
    connector = models.ForeignKey(
        Connector, models.PROTECT, null=True, blank=True, related_name="+"
    )
    reason = models.CharField(
        max_length=200, help_text="For a block, staff and agents are told this."
    )

    def __str__(self) -> str:
        matches = filter(None, [self.host, self.signin, self.connector])
        return f"{self.get_effect_display()} {', '.join(map(str, matches))}"

    def clean(self) -> None:
        if not (self.host or self.signin or self.connector_id):
            raise ValidationError("Give a host pattern, a sign-in method or a connector.")
