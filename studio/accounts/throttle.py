"""Limiting guesses at a password or a code. Not by address: behind a proxy, all have the same."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from studio.accounts.models import Person, SignInAttempt

MOST_ATTEMPTS = 10
WINDOW_MINUTES = 15
BROWSER_LIFE = timedelta(days=90)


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


def browser(request: HttpRequest, username: str) -> str:
    """One in which this person has signed in counts apart, so strangers cannot lock them out."""
    person = Person.objects.filter(username=username).first() or Person(username=username)
    return request.get_signed_cookie(_cookie(person), "", person.password, BROWSER_LIFE) or ""


def remember_browser(response: HttpResponse, person: Person) -> None:
    response.set_signed_cookie(
        _cookie(person),
        secrets.token_hex(16),
        person.password,  # As the salt, so that a new password forgets every other browser.
        max_age=BROWSER_LIFE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _cookie(person: Person) -> str:
    return f"known_{_digest(person.username)[:12]}"


def _digest(name: str) -> str:
    """People sometimes type their password in place of their username."""
    return hashlib.sha256(name.encode()).hexdigest()
