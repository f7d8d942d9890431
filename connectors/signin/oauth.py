"""OAuth for each person, at whichever provider the server names."""

from typing import TYPE_CHECKING, Any

from rest_framework import serializers

from connectors.lib.validation import StrictSerializer
from connectors.signin import fields
from connectors.signin.base import Login, Options, Secrets
from connectors.signin.personal import AccountMethod

if TYPE_CHECKING:
    from connectors.signin.tokens import Provider


class OAuthEntry(StrictSerializer):
    scopes = fields.scopes("Scopes", help_text="Blank asks for those that the server suggests.")
    registered = serializers.BooleanField(
        label="The provider needs an app that we registered", default=False
    )
    client_id = fields.secret("Client ID", help_text="Only for a registered app.")
    client_secret = fields.secret("Client secret", help_text="Only if that app has one.")


class OAuth(AccountMethod):
    id = "oauth"
    label = "OAuth, for each person"
    entry = OAuthEntry
    help = "Studio finds the provider through the server, and registers itself where it can."

    def read(
        self, entry: dict[str, Any], stored: Options | None, url: str
    ) -> tuple[Options, Secrets]:
        options, entered = super().read(entry, stored, url)
        options["registered"] |= bool(entered) or (
            "client_id" in entry and "registered" not in entry
        )
        had_secret = bool(stored and stored["has_secret"])
        # A Library file names the secret and leaves it blank. A form always has the field.
        named = "client_secret" in entry and entry.get("registered") is None
        options["has_secret"] = options["registered"] and (
            "client_secret" in entered or had_secret or named
        )
        return options, entered

    def write(self, options: Options, reference: Any) -> dict[str, Any]:
        entry = super().write(options, reference)
        return {key: value for key, value in entry.items() if key != "registered" or not value}

    def secret_keys(self, options: Options) -> list[str]:
        needed = {"client_id": options["registered"], "client_secret": options["has_secret"]}
        return [key for key, is_needed in needed.items() if is_needed]

    async def provider(self, login: Login) -> "Provider":
        from connectors.signin import tokens  # The SDK is slow to import.

        return await tokens.discover(login, login.options["scopes"].split() or None)
