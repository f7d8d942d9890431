from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.utils import timezone

from studio.playground import chat
from studio.playground.models import Turn


@shared_task
def ask_model(turn_id: str) -> None:
    if Turn.objects.filter(pk=turn_id, state=Turn.State.QUEUED).update(state=Turn.State.WRITING):
        chat.ask_model(Turn.objects.get(pk=turn_id))


@shared_task
def sweep() -> None:
    """Move on the chats that nobody is watching, and those whose task or worker was lost."""
    lost_before = timezone.now() - timedelta(seconds=settings.STUDIO_MODEL_SECONDS + 30)
    for turn in Turn.objects.filter(state__in=Turn.OPEN):
        if turn.state == Turn.State.CALLING:
            chat.carry_on(turn)
        elif turn.state == Turn.State.QUEUED:
            chat.send_to_worker(turn)
        elif turn.created_at < lost_before:
            chat.fail(turn, "The worker stopped before the model had finished.")
