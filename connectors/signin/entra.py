"""What staff need to know about Microsoft Entra ID, alone and in front of an AgentCore Gateway."""

import re

from django.conf import settings
from yarl import URL

from connectors.egress import urls

GATEWAY_HOST = re.compile(
    r"(?P<id>[^.]+)\.gateway\.bedrock-agentcore\.(?P<region>[a-z0-9-]+)\.amazonaws\.com"
)
GATEWAY_ADVICE = (
    "An AgentCore Gateway must match Entra tokens on allowedAudience, with allowedClients empty: "
    "that checks a client_id claim, and Entra tokens carry azp (v2.0) or appid (v1.0). With v2.0 "
    "tokens, the gateway's discovery URL is "
    "https://login.microsoftonline.com/<tenant>/v2.0/.well-known/openid-configuration "
    "and the audience is the API's client ID, not its api:// URI."
)
CLIENT_CREDENTIALS_HELP = (
    "For Entra ID, the token URL is https://login.microsoftonline.com/<tenant>/oauth2/v2.0/token, "
    "the scope is the API's application ID URI plus /.default, and the audience stays blank. "
    + GATEWAY_ADVICE
)


def gateway(url: str) -> re.Match[str] | None:
    return GATEWAY_HOST.fullmatch(URL(url).host or "")


def gateway_advice(url: str) -> str:
    return GATEWAY_ADVICE if gateway(url) else ""


def issues_tokens_at(token_url: str) -> bool:
    return urls.origin(token_url) == urls.origin(settings.STUDIO_MICROSOFT_AUTHORITY)
