"""Studio's own AWS identity. Its credentials and endpoints come from the environment."""

import threading
from functools import cache
from typing import Any

from django.conf import settings

_building = threading.RLock()  # A boto3 session is not thread-safe. Its clients are.


@cache
def _session() -> Any:
    import boto3  # Slow and large, and most deployments never need it.

    return boto3.Session()


@cache
def client(service: str, region: str | None = None) -> Any:
    from botocore.config import Config

    proxies = {"https": settings.STUDIO_PROXY} if settings.STUDIO_PROXY else None
    config = Config(
        connect_timeout=5, read_timeout=10, retries={"max_attempts": 1}, proxies=proxies
    )
    with _building:
        return _session().client(service, region_name=region, config=config)


def own_credentials() -> Any:
    """None if Studio has none. This can wait for the network."""
    with _building:
        credentials = _session().get_credentials()
    return credentials and credentials.get_frozen_credentials()


def cause(error: Exception) -> str:
    return getattr(error, "response", {}).get("Error", {}).get("Code") or type(error).__name__
