"""Studio's own settings, read from the environment and checked."""

import re
import secrets

import environ
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from studio import home

env = environ.Env()

# Where Studio lives

STUDIO_URL: str = (env.str("STUDIO_URL", "") or home.remembered_url()).rstrip("/")
REDIS_URL: str = env.str("REDIS_URL", "")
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
STUDIO_SECRET_STORE: str = env.str("STUDIO_SECRET_STORE", "") or "database"
if STUDIO_SECRET_STORE not in ("database", "aws"):
    raise ImproperlyConfigured("STUDIO_SECRET_STORE must be database or aws.")
STUDIO_SECRETS_PREFIX: str = env.str("STUDIO_SECRETS_PREFIX", "connector-studio/")
STUDIO_PROXY: str = env.str("STUDIO_PROXY", "")
if STUDIO_PROXY and not STUDIO_PROXY.startswith("http://"):
    raise ImproperlyConfigured("STUDIO_PROXY must look like http://host:port.")
STUDIO_AWS_SERVICES: list[str] = env.list("STUDIO_AWS_SERVICES", default=["bedrock-agentcore"])
STUDIO_MICROSOFT_AUTHORITY: str = env.str(
    "STUDIO_MICROSOFT_AUTHORITY", "https://login.microsoftonline.com"
)

# The model for the playground and for guides: any OpenAI-compatible endpoint.
STUDIO_MODEL: str = env.str("STUDIO_MODEL", "")
STUDIO_MODEL_URL: str = env.str("STUDIO_MODEL_URL", "")
if STUDIO_MODEL and not STUDIO_MODEL_URL:  # Nothing goes to a provider that nobody chose.
    raise ImproperlyConfigured("STUDIO_MODEL needs STUDIO_MODEL_URL.")
STUDIO_MODEL_KEY: str = env.str("STUDIO_MODEL_KEY", "")

# Monitoring

STUDIO_LOG_FORMAT: str = env.str("STUDIO_LOG_FORMAT", "") or "plain"
if STUDIO_LOG_FORMAT not in ("plain", "json"):
    raise ImproperlyConfigured("STUDIO_LOG_FORMAT must be plain or json.")
STUDIO_LOG_LEVEL: str = env.str("STUDIO_LOG_LEVEL", "").upper() or (
    "INFO" if STUDIO_LOG_FORMAT == "json" else "WARNING"
)
if STUDIO_LOG_LEVEL not in ("INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured("STUDIO_LOG_LEVEL must be info, warning or error.")
STUDIO_TRACES: bool = any(
    env.str(f"OTEL_EXPORTER_OTLP_{name}", "") for name in ("ENDPOINT", "TRACES_ENDPOINT")
)
STUDIO_SERVICE_NAME: str = env.str("OTEL_SERVICE_NAME", "") or "connector-studio"
STUDIO_CHECK_SECONDS: int = env.int("STUDIO_CHECK_SECONDS", 15 * 60)

# Limits

STUDIO_REQUEST_SECONDS: int = env.int("STUDIO_REQUEST_SECONDS", 30)
STUDIO_TEST_SECONDS: int = env.int("STUDIO_TEST_SECONDS", 20)
STUDIO_APPROVAL_SECONDS: int = env.int("STUDIO_APPROVAL_SECONDS", 30 * 60)
# Below the 60 s after which common MCP clients give up on a request.
STUDIO_HOLD_SECONDS: float = env.float("STUDIO_HOLD_SECONDS", 45)
STUDIO_MAX_INLINE_CHARACTERS: int = env.int("STUDIO_MAX_INLINE_CHARACTERS", 24_000)
STUDIO_MODEL_SECONDS: int = env.int("STUDIO_MODEL_SECONDS", 120)
STUDIO_MAX_MODEL_TURNS: int = env.int("STUDIO_MAX_MODEL_TURNS", 10)
STUDIO_KEEP_DAYS: int = int(env.str("STUDIO_KEEP_DAYS", "") or 0)
if STUDIO_KEEP_DAYS < 0:
    raise ImproperlyConfigured("STUDIO_KEEP_DAYS cannot be negative. Unset it to keep everything.")
STUDIO_MAX_CALLS_IN_FLIGHT: int = env.int("STUDIO_MAX_CALLS_IN_FLIGHT", 256)
STUDIO_MAX_CREDENTIALS: int = env.int("STUDIO_MAX_CREDENTIALS", 12)
STUDIO_MAX_ENABLED_TOOLS: int = env.int("STUDIO_MAX_ENABLED_TOOLS", 64)
STUDIO_MAX_LISTED_TOOLS: int = env.int("STUDIO_MAX_LISTED_TOOLS", 5000)
STUDIO_MAX_RESULT_BYTES: int = env.int("STUDIO_MAX_RESULT_BYTES", 25 * 2**20)
STUDIO_MAX_RUN_CALLS: int = env.int("STUDIO_MAX_RUN_CALLS", 200)
STUDIO_RATE_LIMIT: int = env.int("STUDIO_RATE_LIMIT", 6000)
STUDIO_MAX_WAITING_APPROVALS: int = env.int("STUDIO_MAX_WAITING_APPROVALS", 1000)
STUDIO_MAX_REQUEST_BYTES: int = env.int("STUDIO_MAX_REQUEST_BYTES", 4 * 2**20)
STUDIO_MAX_REQUEST_DEPTH: int = env.int("STUDIO_MAX_REQUEST_DEPTH", 64)
STUDIO_MAX_UPLOAD_BYTES: int = env.int("STUDIO_MAX_UPLOAD_BYTES", 25 * 2**20)
