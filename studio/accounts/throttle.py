"""Limiting guesses at a password or a code. Not by address: behind a proxy, all have the same."""

import hashlib
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from studio.accounts.models import SignInAttempt

MOST_ATTEMPTS = 10
WINDOW_MINUTES = 15


def count_attempt(name: str) -> None:
    """Call this before checking, so that guesses sent together all count."""
    since = timezone.now() - timedelta(minutes=WINDOW_MINUTES)
    SignInAttempt.objects.filter(made_at__lt=since).delete()
    attempt = SignInAttempt.objects.create(username_digest=_digest(name))
    if SignInAttempt.objects.filter(username_digest=_digest(name)).count() > MOST_ATTEMPTS:
        attempt.delete()
        raise ValidationError(f"Too many attempts. Wait {WINDOW_MINUTES} minutes.")


def forget(name: str) -> None:
    SignInAttempt.objects.filter(username_digest=_digest(name)).delete()


def _digest(name: str) -> str:
    """People sometimes type their password in place of their username."""
    return hashlib.sha256(name.encode()).hexdigest()
