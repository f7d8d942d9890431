"""AWS Signature Version 4, as Studio's own role or as one that it assumes."""

import asyncio
import time
from typing import Any
from uuid import UUID

import httpx
from django.conf import settings
from rest_framework import serializers

from connectors.egress import aws
from connectors.failures import Failure
from connectors.lib.validation import StrictSerializer
from connectors.signin import entra, fields
from connectors.signin.base import Credential, Login, Options
from connectors.signin.fields import FieldsMethod

DEFAULT_SERVICE = "bedrock-agentcore"
OWN_ROLE_SECONDS = 120  # How often botocore is asked again. It renews well before they expire.


class AwsIamEntry(StrictSerializer):
    region = fields.optional(
        "Region",
        r"^[a-z]+(-[a-z]+)+-\d+\Z",
        help_text="Blank reads it from an AgentCore Gateway's host.",
        error_messages={"invalid": "Give a region, such as eu-west-1."},
    )
    service = fields.optional(
        "Signing service",
        r"^[a-z0-9-]+\Z",
        help_text=f"Blank means {DEFAULT_SERVICE}.",
        error_messages={"invalid": "Give a service's signing name, such as execute-api."},
    )
    role_arn = fields.optional(
        "Role to assume",
        r"^arn:aws[a-z-]*:iam::\d{12}:role/[A-Za-z0-9_+=,.@/-]+\Z",
        help_text="Its ARN. Blank signs with Studio's own role.",
        error_messages={
            "invalid": "Give a role's ARN, such as arn:aws:iam::123456789012:role/name."
        },
    )

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if not region_of(values, self.context["url"]):
            raise serializers.ValidationError(
                {"region": "Give the region. This host does not name one."}
            )
        if why := _why_not_own_role(values):
            raise serializers.ValidationError({"service": why})
        return values


def region_of(options: Options, url: str) -> str:
    return options["region"] or ((gateway := entra.gateway(url)) and gateway["region"]) or ""


def service_of(options: Options) -> str:
    return options["service"] or DEFAULT_SERVICE


def external_id(connector_id: UUID) -> str:
    """Staff cannot choose it, so they cannot borrow a role that trusts another connector."""
    return f"connector-studio-{connector_id.hex}"


def _why_not_own_role(options: Options) -> str:
    # Otherwise staff could point a webhook at any AWS API and act as Studio itself.
    if options["role_arn"] or service_of(options) in settings.STUDIO_AWS_SERVICES:
        return ""
    return (
        f"Studio's own role does not sign for {service_of(options)}. Assume a role, or ask an "
        "administrator to add the service to STUDIO_AWS_SERVICES."
    )


class AwsIam(FieldsMethod):
    id = "aws_iam"
    label = "AWS IAM"
    entry = AwsIamEntry
    template = "connectors/signin/aws_iam.html"
    needs_https = True
    rejected_hint = (
        "Check the region and the signing service, and that the server uses IAM. If the role "
        "was replaced, enter the new one under Sign-in on the connector's page."
    )

    def refused_hint(self, options: Options, url: str) -> str:
        return (
            "Role setup, on the connector's page, has a policy that grants it. AWS gives the same "
            "answer to a wrong region or signing service."
        )

    def renews(self, options: Options) -> bool:
        return True

    def shares_credential(self, options: Options) -> bool:
        return bool(options["role_arn"])  # Studio's own keys are never stored.

    async def obtain(self, login: Login, previous: Credential | None) -> Credential:
        return await asyncio.to_thread(_assume if login.options["role_arn"] else _own, login)

    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        keys = Credentials(
            credential.values["id"], credential.values["secret"], credential.values.get("token")
        )
        signed = AWSRequest(
            request.method, str(request.url), {"Host": request.headers["Host"]}, request.content
        )
        SigV4Auth(keys, service_of(login.options), region_of(login.options, login.url)).add_auth(
            signed
        )
        request.headers.update(dict(signed.headers.items()))


def _own(login: Login) -> Credential:
    from botocore.exceptions import BotoCoreError, ClientError

    message = "Studio has no AWS credentials that it may use for this."
    if why := _why_not_own_role(login.options):
        raise Failure("needs_credential", message, why)
    try:
        keys = aws.own_credentials()
    except (BotoCoreError, ClientError):
        keys = None
    if not keys:
        raise Failure(
            "needs_credential",
            message,
            f"{message} Give its processes a role, or the AWS_* variables.",
        )
    values = {"id": keys.access_key, "secret": keys.secret_key} | (
        {"token": keys.token} if keys.token else {}
    )
    return Credential(values, time.time() + OWN_ROLE_SECONDS)


def _assume(login: Login) -> Credential:
    from botocore.exceptions import BotoCoreError, ClientError

    role = login.options["role_arn"]
    try:
        keys = aws.client("sts", region_of(login.options, login.url)).assume_role(
            RoleArn=role,
            RoleSessionName="connector-studio",
            ExternalId=external_id(login.connector_id),
        )["Credentials"]
    except (BotoCoreError, ClientError) as error:
        raise Failure(
            "role_not_assumed",
            "Studio could not assume the connector's AWS role; staff need to check it.",
            f"Studio could not assume {role} ({aws.cause(error)}). Check that its trust policy "
            f"has the External ID {external_id(login.connector_id)}, and that Studio's own role "
            "may assume it. See Role setup.",
        ) from None
    values = {
        "id": keys["AccessKeyId"],
        "secret": keys["SecretAccessKey"],
        "token": keys["SessionToken"],
    }
    return Credential(values, keys["Expiration"].timestamp())
