"""A server that needs no sign-in."""

import httpx

from connectors.signin.base import Credential, Login
from connectors.signin.fields import FieldsMethod


class NoSignIn(FieldsMethod):
    id = "none"
    label = "None"
    help = "Studio sends no credential to this server."
    rejected_hint = "It needs a sign-in: choose a method under Sign-in on the connector's page."

    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        """The request goes as it is."""
