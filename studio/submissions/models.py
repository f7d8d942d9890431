from django.db import models
from django.utils import timezone


class Submission(models.Model):
    """One press of a form's button, with its values. See `middleware`."""

    digest = models.CharField(max_length=64, primary_key=True)
    began_at = models.DateTimeField(default=timezone.now, db_index=True)
    sealed_answer = models.TextField(blank=True)  # Empty while it is being carried out.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Submission at {self.began_at}"
