"""Methods with which each person signs in at a provider, once."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from django.conf import settings

from connectors.signin.base import Grant, Login, Options
from connectors.signin.fields import BearerMethod

if TYPE_CHECKING:
    from connectors.signin.tokens import Provider


def redirect_uri() -> str:
    """The one to give a provider when registering an app by hand."""
    return f"{settings.STUDIO_URL}/connections/callback/"


class AccountMethod(BearerMethod):
    signs_in_at_provider = True
    rejected_hint = (
        "Check that the scopes are the ones that the server expects. If the person's access was "
        "withdrawn or the app's secret rotated, they connect again under Connections."
    )

    @abstractmethod
    async def provider(self, login: Login) -> "Provider":
        """Where people sign in, and as which app."""

    def is_personal(self, options: Options) -> bool:
        return True

    async def obtain(self, login: Login, previous: Grant | None) -> Grant:
        from connectors.signin import tokens  # The SDK is slow to import.

        assert previous
        return await tokens.refresh(login, previous)
