"""Methods with which each person signs in at a provider, once."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from connectors.signin.base import Credential, Login, Options
from connectors.signin.fields import BearerMethod

if TYPE_CHECKING:
    from connectors.signin.tokens import Provider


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

    async def obtain(self, login: Login, previous: Credential | None) -> Credential:
        from connectors.signin import tokens  # The SDK is slow to import.

        assert previous
        return await tokens.refresh(login, previous)
