from django.db import models


class Secret(models.Model):
    """Every secret has a row, even one whose value is in AWS Secrets Manager."""

    name = models.CharField(primary_key=True, max_length=200)
    generation = models.CharField(max_length=32)  # New with each value.
    ciphertext = models.TextField(blank=True)
    aws_arn = models.CharField(max_length=2048, blank=True)
    local = models.BooleanField(default=False)  # Short-lived, so it never leaves the database.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
