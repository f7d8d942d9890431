from django.db import models
from django.utils import timezone


class Via(models.TextChoices):
    PAGE = "page"
    API = "api", "API"
    COMMAND = "command"
    STUDIO = "studio"  # Nobody asked for it.


class Entry(models.Model):
    """Everything is a copy in text, so that it outlives the people and things that it names."""

    at = models.DateTimeField("when", default=timezone.now, db_index=True)
    who = models.CharField(max_length=150, blank=True)
    via = models.CharField(max_length=10, choices=Via)
    action = models.CharField(max_length=40)
    kind = models.CharField(max_length=60)
    subject = models.TextField()
    subject_id = models.CharField("id", max_length=60, blank=True)
    details = models.TextField(blank=True)

    call_url = ""  # Not stored. See `log.find_calls`.

    class Meta:
        verbose_name = "audit entry"
        verbose_name_plural = "audit log"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.who or 'Studio'} {self.action} {self.kind} {self.subject}"
