from django.db import models
from django.utils import timezone

from approvals.models import new_id
from studio.calls.models import Run


class Turn(models.Model):
    """One message of a chat, from the person or from the model. A chat is a run."""

    class State(models.TextChoices):
        QUEUED = "queued"
        WRITING = "writing"
        CALLING = "calling"  # The model has answered, and its calls have not all ended.
        DONE = "done"
        FAILED = "failed"

    OPEN = (State.QUEUED, State.WRITING, State.CALLING)

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="turns")
    is_model = models.BooleanField()
    state = models.CharField(max_length=10, choices=State, db_index=True)
    text = models.TextField(blank=True)
    call_ids = models.JSONField(default=list)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "Model" if self.is_model else "Message"

    @property
    def went_well(self) -> bool:
        return self.state in (self.State.DONE, self.State.CALLING)
