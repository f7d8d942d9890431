"""The only place that reads or writes a secret. Each is a mapping, encrypted under a name."""

import json

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from connectors import failures
from connectors.vault.models import Secret


def put(name: str, values: dict[str, str]) -> None:
    if not values:
        Secret.objects.filter(name=name).delete()
        return
    # The name goes inside too, so that one row's ciphertext is of no use in another.
    sealed = _cipher().encrypt(json.dumps([name, values]).encode())
    Secret(name=name, ciphertext=sealed.decode()).save()


def get(name: str) -> dict[str, str]:
    secret = Secret.objects.filter(name=name).first()
    if secret is None:
        return {}
    try:
        sealed_name, values = json.loads(_cipher().decrypt(secret.ciphertext))
    except InvalidToken:
        sealed_name = None
    if sealed_name != name:
        raise failures.needs_credential(
            "The stored credential does not open with this deployment's encryption key."
        )
    return values


def delete_under(prefix: str) -> None:
    Secret.objects.filter(name__startswith=prefix).delete()


def _cipher() -> Fernet:
    return Fernet(settings.STUDIO_ENCRYPTION_KEY)
