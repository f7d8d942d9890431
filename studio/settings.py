"""Django's settings. What differs between deployments is in `studio.environment`."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from studio import home
from studio.environment import *  # noqa: F403

DATABASES: dict[str, dict[str, Any]]
if DATABASE_URL:
    DATABASES = {"default": env.db_url_config(DATABASE_URL)}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": home.database_file()}}

_database = DATABASES["default"]
if _database["ENGINE"].endswith("sqlite3"):
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        # FULL: "running" must be on disk before a write is sent, even if the power then fails.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-512",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
else:
    _database["CONN_HEALTH_CHECKS"] = True
    _database.setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
    _database["OPTIONS"]["pool"] = {
        "min_size": 2,
        "max_size": STUDIO_DATABASE_CONNECTIONS,
        # In an outage, answer soon. Afterwards, connect at once rather than after a long back-off.
        "timeout": 4,
        "reconnect_timeout": 2,
    }

# The network rules never let a connector reach these.
STUDIO_OWN_HOSTS: list[str] = [
    host
    for host in (urlsplit(STUDIO_URL).hostname, urlsplit(REDIS_URL).hostname, _database.get("HOST"))
    if host and not host.startswith("/")
]

# A connector with the manual's address is answered by this ASGI application, without a socket.
STUDIO_MANUAL_APPLICATION = "studio.asgi.api"

# Django

INSTALLED_APPS = [
    "studio",  # First, so that its templates override the admin's.
    "studio.accounts",
    "studio.agents",
    "studio.calls",
    "studio.oauth",
    "studio.playground",
    "studio.submissions",
    "approvals",
    "connectors",
    "connectors.audit",
    "connectors.egress",
    "connectors.vault",
    "studio.apps.SiteConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "csp.middleware.CSPMiddleware",
    "studio.submissions.middleware.never_show_old_pages",
    "studio.submissions.middleware.carry_out_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "connectors.audit.middleware.name_the_actor",
    "studio.accounts.middleware.sign_in_again",
    "studio.accounts.middleware.require_second_factor",
]
ROOT_URLCONF = "studio.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout keeps the templates at its top. The wheel puts them in the `studio` app.
        "DIRS": [
            folder
            for folder in [Path(__file__).parent.with_name("templates")]
            if folder.with_name("manage.py").exists()
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
MEDIA_ROOT = home.folder() / "files"  # Never served directly.
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "studio.calls.results.storage.DurableStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.str("STUDIO_FILES_BUCKET", ""):
    _name, _, _prefix = _bucket.removeprefix("s3://").partition("/")
    STORAGES["default"] = {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {"bucket_name": _name, "location": _prefix.strip("/")},
    }
FILE_UPLOAD_PERMISSIONS, FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o600, 0o700
STATIC_URL = "/static/"
SERVESTATIC_USE_FINDERS = True  # No collectstatic step.
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = env.str("STUDIO_TIME_ZONE", "UTC")
USE_I18N = False
FORMAT_MODULE_PATH = "studio.formats"
# The set-up page posts three fields for each tool.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 3 * STUDIO_MAX_LISTED_TOOLS + 1000

DATA_UPLOAD_MAX_MEMORY_SIZE = STUDIO_MAX_REQUEST_BYTES

AUTH_USER_MODEL = "accounts.Person"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "inbox"

ALLOWED_HOSTS = [urlsplit(STUDIO_URL).hostname, "127.0.0.1", "localhost", "[::1]"]
OWN_HOSTNAMES = {str(host).strip("[]") for host in ALLOWED_HOSTS}
CSRF_TRUSTED_ORIGINS = [STUDIO_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = STUDIO_URL.startswith("https:")
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, urlsplit(STUDIO_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, would bind hosts that are not ours.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "message"],
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "filters": {"call": {"()": "studio.calls.log_context.NameTheCall"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": STUDIO_LOG_FORMAT,
            "filters": ["call"],
        }
    },
    "root": {
        "handlers": ["stderr"],
        "level": "ERROR" if STUDIO_LOG_LEVEL == "ERROR" else "WARNING",
    },
    "loggers": {
        "studio": {"level": STUDIO_LOG_LEVEL},
        "django": {"handlers": [], "level": "ERROR"},
        # These quote addresses and what servers said, which can hold a credential.
        **{name: {"level": "CRITICAL"} for name in ("mcp", "httpx", "httpx2", "botocore")},
    },
}

if STUDIO_EMAIL_URL:
    globals().update(env.email_url_config(STUDIO_EMAIL_URL))
DEFAULT_FROM_EMAIL = (
    STUDIO_EMAIL_FROM or f"Connector Studio <studio@{urlsplit(STUDIO_URL).hostname}>"
)
EMAIL_TIMEOUT = 15

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_METADATA_CLASS": None,  # No OPTIONS. The OpenAPI document describes the API.
    "DEFAULT_PARSER_CLASSES": ["studio.api.formats.ExactJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["studio.api.formats.ExactJSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "studio.api.formats.AlwaysJSON",
    "DEFAULT_SCHEMA_CLASS": "studio.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "studio.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Connector Studio",
    "DESCRIPTION": "Agents list and call tools. People decide the calls that need approval.",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_URLCONF": "studio.api_urls",
    "ENUM_NAME_OVERRIDES": {
        "CallStatus": "studio.calls.models.Status",
        "ApprovalStatus": "approvals.models.Status",
    },
}

# Celery

CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "studio.runtime.broker:Transport"
# Publishing gives up soon on a Redis that is gone or hangs. Workers keep trying.
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "socket_timeout": 3,
    "socket_connect_timeout": 2,
    "max_retries": 0,
    "ack_emulation": False,  # Redis need not track tasks. The sweep finds a lost one in its row.
}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # The sweep sends again what the broker missed.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 4
# Tasks only hand work to the event loop. With a prefetch limit, the threads pool would stall
# until the consumer next wakes to acknowledge them.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_IMPORTS = [
    "studio.playground.tasks",
    "studio.calls.tasks",
    "approvals.tasks",
    "connectors.tasks",
    "connectors.connections.tasks",
]
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": 30}}
    for task, seconds in {
        "studio.calls.tasks.sweep": 2,
        "studio.calls.tasks.sweep_sessions": 3,
        "studio.calls.tasks.delete_old_runs": 60,
        "studio.calls.tasks.call_back": 3,
        "approvals.tasks.notify": 2,
        "approvals.tasks.tidy": 600,
        "studio.playground.tasks.sweep": 5,
        "connectors.tasks.sweep": 3,
        "connectors.tasks.plan_checks": 10,
        "connectors.tasks.drop_unused_documents": 3600,
        "connectors.connections.tasks.sweep": 5,
    }.items()
}
