"""OAuth client credentials: one token for all of the connector's calls."""

from rest_framework import serializers

from connectors.egress import urls
from connectors.lib.validation import StrictSerializer
from connectors.signin import entra, fields
from connectors.signin.base import Credential, Login, Options
from connectors.signin.fields import BearerMethod


class ClientCredentialsEntry(StrictSerializer):
    token_url = serializers.CharField(
        label="Token URL", max_length=2000, validators=[urls.validate_url]
    )
    scope = fields.scopes("Scope")
    audience = fields.optional("Audience", help_text="Only if the provider asks for one.")
    client_auth = serializers.ChoiceField(
        [("body", "In the request's body"), ("basic", "HTTP Basic")],
        label="Client authentication",
        default="body",
    )
    client_id = fields.secret("Client ID")
    client_secret = fields.secret("Client secret")

    def validate_token_url(self, url: str) -> str:
        if not urls.is_private_enough(url):
            raise serializers.ValidationError("The token URL must start with https://.")
        return url


class ClientCredentials(BearerMethod):
    id = "client_credentials"
    label = "OAuth client credentials"
    entry = ClientCredentialsEntry
    help = entra.CLIENT_CREDENTIALS_HELP
    rejected_hint = (
        "The token was issued, so check that its scope and audience are the server's. If the "
        "client was rotated, enter the new one under Sign-in on the connector's page."
    )

    def other_urls(self, options: Options) -> list[str]:
        return [options["token_url"]]

    def refused_hint(self, options: Options, url: str) -> str:
        return entra.gateway_advice(url) if entra.issues_tokens_at(options["token_url"]) else ""

    async def obtain(self, login: Login, previous: Credential | None) -> Credential:
        from connectors.signin import tokens  # The SDK is slow to import.

        options, secrets = login.options, login.secrets
        provider = tokens.Provider(
            issuer=options["token_url"],
            token_endpoint=options["token_url"],
            client_id=secrets["client_id"],
            client_secret=secrets["client_secret"],
            client_auth="client_secret_basic"
            if options["client_auth"] == "basic"
            else "client_secret_post",
            scopes=options["scope"].split(),
            token_params={"audience": options["audience"] or None},
        )
        return await tokens.for_client(login, provider)
