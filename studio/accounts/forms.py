import hashlib
from datetime import timedelta
from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.utils import timezone

from studio.accounts.models import SignInAttempt

MOST_ATTEMPTS = 10
WINDOW_MINUTES = 15


class SignInForm(AuthenticationForm):
    """Throttled by username, known or not. Behind a proxy, everyone has the same address."""

    def clean(self) -> dict[str, Any]:
        # Hashed, because people sometimes type their password there.
        digest = hashlib.sha256(self.cleaned_data.get("username", "").encode()).hexdigest()
        since = timezone.now() - timedelta(minutes=WINDOW_MINUTES)
        SignInAttempt.objects.filter(made_at__lt=since).delete()
        # Counted before the password is checked, so that guesses sent together all count.
        attempt = SignInAttempt.objects.create(username_digest=digest)
        theirs = SignInAttempt.objects.filter(username_digest=digest)
        if theirs.count() > MOST_ATTEMPTS:
            attempt.delete()
            raise ValidationError(
                f"Too many attempts. Wait {WINDOW_MINUTES} minutes, or ask for a new link."
            )
        cleaned = super().clean()
        if self.get_user():
            theirs.delete()
        return cleaned
