"""AWS Secrets Manager. Each value is a secret of its own there, and never changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings

from connectors.egress import aws
from connectors.failures import Failure


def create(name: str, generation: str, text: str) -> str:
    with _client() as client:
        full_name = f"{settings.STUDIO_SECRETS_PREFIX}{name}/{generation}"
        return client.create_secret(Name=full_name, SecretString=text)["ARN"]


def read(arn: str) -> str:
    with _client() as client:
        return client.get_secret_value(SecretId=arn)["SecretString"]


def delete(arn: str) -> None:
    """With AWS's recovery window, so that a restored backup of the database can get it back."""
    with _client() as client:
        client.delete_secret(SecretId=arn)


@contextmanager
def _client() -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield aws.client("secretsmanager")
    except (BotoCoreError, ClientError) as error:
        message = "The secret store is not available."
        detail = f"AWS Secrets Manager failed ({aws.cause(error)})."
        raise Failure("secret_store_unavailable", message, detail) from None
