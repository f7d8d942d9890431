"""Microsoft Entra ID for each person. Its endpoints follow from the tenant."""

from typing import TYPE_CHECKING

from django.conf import settings
from rest_framework import serializers

from connectors.lib.validation import StrictSerializer
from connectors.signin import entra, fields
from connectors.signin.base import Login, Options
from connectors.signin.personal import AccountMethod

if TYPE_CHECKING:
    from connectors.signin.tokens import Provider


class MicrosoftEntry(StrictSerializer):
    tenant_id = serializers.RegexField(
        r"^[A-Za-z0-9][A-Za-z0-9.-]*\Z",
        label="Directory (tenant) ID",
        max_length=253,
        error_messages={"invalid": "Give the tenant's ID or its domain."},
    )
    client_id = fields.secret("Application (client) ID")
    client_secret = fields.secret("Client secret")
    scope = fields.scopes(
        "Scope", help_text="The API's, such as api://<application ID>/access_as_user."
    )

    def validate_scope(self, scope: str) -> str:
        if not scope:
            raise serializers.ValidationError("Give the scope of the server's API.")
        return scope


class Microsoft(AccountMethod):
    id = "microsoft"
    label = "Microsoft, for each person"
    entry = MicrosoftEntry
    help = entra.GATEWAY_ADVICE

    def other_urls(self, options: Options) -> list[str]:
        return [settings.STUDIO_MICROSOFT_AUTHORITY]

    def refused_hint(self, options: Options, url: str) -> str:
        return entra.gateway_advice(url)

    async def provider(self, login: Login) -> "Provider":
        from connectors.signin import tokens  # The SDK is slow to import.

        tenant = f"{settings.STUDIO_MICROSOFT_AUTHORITY.rstrip('/')}/{login.options['tenant_id']}"
        scopes = list(dict.fromkeys([*login.options["scope"].split(), "offline_access"]))
        return tokens.Provider(
            issuer=f"{tenant}/v2.0",
            authorization_endpoint=f"{tenant}/oauth2/v2.0/authorize",
            token_endpoint=f"{tenant}/oauth2/v2.0/token",
            client_id=login.secrets["client_id"],
            client_secret=login.secrets["client_secret"],
            scopes=scopes,
            token_params={"scope": " ".join(scopes)},
            # Asking for consent each time would stop people whose administrator has given it.
            authorization_params={"prompt": "select_account"},
        )
