"""The only place that reads or writes a secret. Each is a mapping, kept under a name.

A value is always written to its row first, encrypted, so it commits or rolls back with the rest
of a change. Where AWS Secrets Manager is the store, it moves there after the commit.
"""

import json
import logging
import uuid
from contextlib import suppress
from functools import lru_cache, partial

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from connectors import failures
from connectors.failures import Failure
from connectors.vault import keys, secrets_manager
from connectors.vault.models import Secret

logger = logging.getLogger(__name__)


@transaction.atomic
def put(name: str, values: dict[str, str], *, local: bool = False) -> None:
    """`local` is for tokens and drafts, which change more often than Secrets Manager allows."""
    _delete(Secret.objects.filter(name=name))
    if not values:
        return
    # The name goes inside too, so that one row's ciphertext is of no use in another.
    ciphertext = _seal(json.dumps([name, values]))
    secret = Secret(name=name, generation=uuid.uuid4().hex, ciphertext=ciphertext, local=local)
    secret.save()
    if settings.STUDIO_SECRET_STORE == "aws" and not local:
        transaction.on_commit(partial(_move_or_log, secret))


@transaction.atomic
def put_first(name: str, values: dict[str, str]) -> bool:
    """Only if the name has no value yet. Of two at once, the second waits and gets False."""
    _, is_first = Secret.objects.get_or_create(name=name)
    if is_first:
        put(name, values)
    return is_first


def get(name: str) -> dict[str, str]:
    """Raises a `Failure` if it is there but cannot be read."""
    secret = Secret.objects.filter(name=name).first()
    return json.loads(_text(secret))[1] if secret else {}


def has(name: str) -> bool:
    return Secret.objects.filter(name=name).exists()


def keys_under(names: list[str]) -> dict[str, set[str] | None]:
    """The keys that each name has values for. None where only Secrets Manager could say."""
    found: dict[str, set[str] | None] = {name: set() for name in names}
    for name, secret in Secret.objects.in_bulk(names).items():
        with suppress(Failure):  # One that does not open has none.
            found[name] = None if secret.aws_arn else set(json.loads(_text(secret))[1])
    return found


def delete_under(prefix: str) -> None:
    _delete(Secret.objects.filter(name__startswith=prefix))


def move_all() -> int:
    """Bring every secret into the store that is set now, and say how many moved."""
    to_aws = settings.STUDIO_SECRET_STORE == "aws"
    elsewhere = [s for s in Secret.objects.filter(local=False) if bool(s.aws_arn) != to_aws]
    for secret in elsewhere:
        _move(secret)
    return len(elsewhere)


def encrypt_again() -> tuple[int, list[str]]:
    """With the first key. Returns how many were done, and the names of any that no key opens."""
    done, unopened = 0, []
    for secret in Secret.objects.exclude(ciphertext=""):
        try:
            done += _unchanged(secret).update(ciphertext=_seal(_text(secret)))
        except Failure:
            unopened.append(secret.name)
    return done, unopened


def _text(secret: Secret) -> str:
    if secret.aws_arn:
        return _from_aws(secret.aws_arn)
    try:
        text = keys.cipher().decrypt(secret.ciphertext).decode()
    except InvalidToken:
        text = "[null]"
    if json.loads(text)[0] != secret.name:
        raise failures.needs_credential(
            "The stored credential does not open with this deployment's encryption key."
        )
    return text


@lru_cache(maxsize=4096)
def _from_aws(arn: str) -> str:
    return secrets_manager.read(arn)


def _seal(text: str) -> str:
    return keys.cipher().encrypt(text.encode()).decode()


def _unchanged(secret: Secret) -> QuerySet[Secret]:
    return Secret.objects.filter(pk=secret.pk, generation=secret.generation)


def _move(secret: Secret) -> None:
    text, generation = _text(secret), uuid.uuid4().hex
    arn = "" if secret.aws_arn else secrets_manager.create(secret.name, generation, text)
    moved = _unchanged(secret).update(
        generation=generation, aws_arn=arn, ciphertext="" if arn else _seal(text)
    )
    if unused := secret.aws_arn if moved else arn:
        _discard(unused)


def _move_or_log(secret: Secret) -> None:
    try:
        _move(secret)
    except Failure as failure:
        advice = "It stays encrypted in the database until you run studio move-secrets."
        logger.error("A secret was not moved. %s %s", failure.detail, advice)


def _delete(secrets: QuerySet[Secret]) -> None:
    for arn in secrets.exclude(aws_arn="").values_list("aws_arn", flat=True):
        transaction.on_commit(partial(_discard, arn))
    secrets.delete()


def _discard(arn: str) -> None:
    try:
        secrets_manager.delete(arn)
    except Failure as failure:
        logger.error("%s is no longer used, but was not deleted. %s", arn, failure.detail)
