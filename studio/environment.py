"""Studio's own settings, read from the environment and checked."""

import re
import secrets
from urllib.parse import parse_qsl, urlencode

import environ
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from studio import home

env = environ.Env()


def number(name: str, default: int, *, least: int = 1) -> int:
    written = env.str(name, "").strip() or str(default)
    if not written.isdecimal() or int(written) < least:
        raise ImproperlyConfigured(f"{name} must be a whole number, {least} or more.")
    return int(written)


def address(name: str, *schemes: str) -> str:
    written = env.str(name, "").strip()
    if written and not written.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{name} must start with {schemes[0]}://.")
    return written


def choice(name: str, default: str, *others: str) -> str:
    written = env.str(name, "").strip().lower() or default
    if written not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be {', '.join(others)} or {default}.")
    return written


def verified(redis_url: str) -> str:
    """Celery's client would check no certificate. Every client reads these options from the URL."""
    if not redis_url.startswith("rediss://"):
        return redis_url
    server, _, query = redis_url.partition("?")
    options = dict(parse_qsl(query))
    asked = [options.pop(name, "true").lower() for name in ("ssl_cert_reqs", "ssl_check_hostname")]
    if not set(asked) <= {"true", "required", "cert_required"}:
        raise ImproperlyConfigured(
            "REDIS_URL must not switch off checking the certificate. For a private authority, "
            "add ssl_ca_certs=FILE."
        )
    return f"{server}?{urlencode(options | {'ssl_cert_reqs': 'required'})}"


# Where Studio lives

STUDIO_URL: str = (address("STUDIO_URL", "https", "http") or home.remembered_url()).rstrip("/")
DATABASE_URL = address("DATABASE_URL", "postgres", "postgresql", "sqlite")
STUDIO_DATABASE_CONNECTIONS = number("STUDIO_DATABASE_CONNECTIONS", 16, least=2)
REDIS_URL = verified(address("REDIS_URL", "redis", "rediss"))
STUDIO_DEV_UPSTREAMS: set[str] = {
    pair.strip().lower() for pair in env.list("STUDIO_DEV_UPSTREAMS", default=[])
}

SECRET_KEY = env.str("STUDIO_SECRET_KEY", "") or home.kept_value(
    "secret.key", lambda: secrets.token_urlsafe(50)
)
STUDIO_ENCRYPTION_KEY: str = env.str("STUDIO_ENCRYPTION_KEY", "")
STUDIO_ENCRYPTION_KEY_FILE = home.folder() / "encryption.key"
if not STUDIO_ENCRYPTION_KEY:
    home.kept_value(STUDIO_ENCRYPTION_KEY_FILE.name, lambda: Fernet.generate_key().decode())
elif not re.fullmatch(r"([\s,]*[\w+/-]{43}=)+[\s,]*", STUDIO_ENCRYPTION_KEY, re.ASCII):
    raise ImproperlyConfigured(
        "STUDIO_ENCRYPTION_KEY must be keys from `openssl rand -base64 32`, with commas between."
    )
STUDIO_SECRET_STORE = choice("STUDIO_SECRET_STORE", "database", "aws")
STUDIO_SECRETS_PREFIX: str = env.str("STUDIO_SECRETS_PREFIX", "connector-studio/")
STUDIO_PROXY = address("STUDIO_PROXY", "http")
STUDIO_AWS_SERVICES: list[str] = env.list("STUDIO_AWS_SERVICES", default=["bedrock-agentcore"])
STUDIO_MICROSOFT_AUTHORITY: str = env.str(
    "STUDIO_MICROSOFT_AUTHORITY", "https://login.microsoftonline.com"
)

# The model for the playground and for guides: any OpenAI-compatible endpoint.
STUDIO_MODEL: str = env.str("STUDIO_MODEL", "")
STUDIO_MODEL_URL = address("STUDIO_MODEL_URL", "https", "http")
if STUDIO_MODEL and not STUDIO_MODEL_URL:  # Nothing goes to a provider that nobody chose.
    raise ImproperlyConfigured("STUDIO_MODEL needs STUDIO_MODEL_URL.")
STUDIO_MODEL_KEY: str = env.str("STUDIO_MODEL_KEY", "")

# How people sign in

STUDIO_SECOND_FACTOR = choice("STUDIO_SECOND_FACTOR", "optional", "staff", "everyone")
STUDIO_OIDC_ISSUER = address("STUDIO_OIDC_ISSUER", "https", "http").rstrip("/")
if re.match(r"http://(?!(127\.0\.0\.1|localhost)(:\d+)?(/|$))", STUDIO_OIDC_ISSUER):
    raise ImproperlyConfigured("STUDIO_OIDC_ISSUER must start with https://.")
STUDIO_OIDC_CLIENT_ID: str = env.str("STUDIO_OIDC_CLIENT_ID", "")
if STUDIO_OIDC_ISSUER and not STUDIO_OIDC_CLIENT_ID:
    raise ImproperlyConfigured("STUDIO_OIDC_ISSUER needs STUDIO_OIDC_CLIENT_ID.")
STUDIO_OIDC_CLIENT_SECRET: str = env.str("STUDIO_OIDC_CLIENT_SECRET", "")
STUDIO_OIDC_SCOPE: str = " ".join(
    dict.fromkeys(["openid", *(env.str("STUDIO_OIDC_SCOPE", "") or "email profile").split()])
)
STUDIO_OIDC_GROUPS_CLAIM: str = env.str("STUDIO_OIDC_GROUPS_CLAIM", "") or "groups"
STUDIO_OIDC_GROUPS = [
    (theirs.strip(), ours.strip())
    for pair in env.list("STUDIO_OIDC_GROUPS", default=[])
    for theirs, _, ours in [pair.rpartition("=")]
]
if not all(theirs and ours for theirs, ours in STUDIO_OIDC_GROUPS):
    raise ImproperlyConfigured("STUDIO_OIDC_GROUPS must look like theirs=Ours,other=Auditors.")

# Notifications

STUDIO_EMAIL_URL = address("STUDIO_EMAIL_URL", "smtp+tls", "smtp+ssl", "smtp")
STUDIO_EMAIL_FROM: str = env.str("STUDIO_EMAIL_FROM", "")
STUDIO_NOTIFY_SECONDS = number("STUDIO_NOTIFY_SECONDS", 60)

# Monitoring

STUDIO_LOG_FORMAT = choice("STUDIO_LOG_FORMAT", "plain", "json")
_levels = ("info", "warning") if STUDIO_LOG_FORMAT == "json" else ("warning", "info")
STUDIO_LOG_LEVEL = choice("STUDIO_LOG_LEVEL", *_levels, "error").upper()
STUDIO_TRACES: bool = any(
    env.str(f"OTEL_EXPORTER_OTLP_{name}", "") for name in ("ENDPOINT", "TRACES_ENDPOINT")
)
STUDIO_SERVICE_NAME: str = env.str("OTEL_SERVICE_NAME", "") or "connector-studio"
STUDIO_CHECK_SECONDS = number("STUDIO_CHECK_SECONDS", 15 * 60, least=0)

# Limits

STUDIO_REQUEST_SECONDS = number("STUDIO_REQUEST_SECONDS", 30)
STUDIO_TEST_SECONDS = number("STUDIO_TEST_SECONDS", 20)
STUDIO_APPROVAL_SECONDS = number("STUDIO_APPROVAL_SECONDS", 30 * 60)
# Below the 60 s after which common MCP clients give up on a request.
STUDIO_HOLD_SECONDS = number("STUDIO_HOLD_SECONDS", 45)
STUDIO_MAX_INLINE_CHARACTERS = number("STUDIO_MAX_INLINE_CHARACTERS", 24_000)
STUDIO_MODEL_SECONDS = number("STUDIO_MODEL_SECONDS", 120)
STUDIO_MAX_MODEL_TURNS = number("STUDIO_MAX_MODEL_TURNS", 10)
STUDIO_KEEP_DAYS = number("STUDIO_KEEP_DAYS", 0, least=0)
STUDIO_MAX_CALLS_IN_FLIGHT = number("STUDIO_MAX_CALLS_IN_FLIGHT", 256)
STUDIO_SESSION_IDLE_SECONDS = number("STUDIO_SESSION_IDLE_SECONDS", 30 * 60)
STUDIO_MAX_SESSIONS = number("STUDIO_MAX_SESSIONS", 500)
STUDIO_MAX_CREDENTIALS = number("STUDIO_MAX_CREDENTIALS", 12)
STUDIO_MAX_ENABLED_TOOLS = number("STUDIO_MAX_ENABLED_TOOLS", 64)
STUDIO_MAX_LISTED_TOOLS = number("STUDIO_MAX_LISTED_TOOLS", 5000)
STUDIO_MAX_RESULT_BYTES = number("STUDIO_MAX_RESULT_BYTES", 25 * 2**20)
STUDIO_MAX_RUN_CALLS = number("STUDIO_MAX_RUN_CALLS", 200)
STUDIO_RATE_LIMIT = number("STUDIO_RATE_LIMIT", 6000, least=0)
STUDIO_MAX_WAITING_APPROVALS = number("STUDIO_MAX_WAITING_APPROVALS", 1000)
STUDIO_MAX_REQUEST_BYTES = number("STUDIO_MAX_REQUEST_BYTES", 4 * 2**20)
STUDIO_MAX_REQUEST_DEPTH = number("STUDIO_MAX_REQUEST_DEPTH", 64)
STUDIO_MAX_UPLOAD_BYTES = number("STUDIO_MAX_UPLOAD_BYTES", 25 * 2**20)
