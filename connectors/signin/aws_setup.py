"""Role setup: what an AWS administrator needs in order to let a connector in."""

import json
import re
from typing import Any
from uuid import UUID

from connectors.egress import aws
from connectors.signin import aws_iam, entra
from connectors.signin.base import Options

UNKNOWN_ROLE = "<the ARN of Studio's role>"
ACTIONS = {
    "bedrock-agentcore": "bedrock-agentcore:InvokeGateway",
    "execute-api": "execute-api:Invoke",
    "lambda": ["lambda:InvokeFunctionUrl", "lambda:InvokeFunction"],
}


def values(options: Options, url: str, connector_id: UUID) -> dict[str, str]:
    region, service = aws_iam.region_of(options, url), aws_iam.service_of(options)
    studio = {"AWS": own_role(region)}
    resource = "<the ARN of what the URL points at>"
    if gateway := entra.gateway(url):
        account = options["role_arn"].split(":")[4] if options["role_arn"] else "<account>"
        resource = f"arn:aws:bedrock-agentcore:{region}:{account}:gateway/{gateway['id']}"
    access = {"Action": ACTIONS.get(service, f"{service}:<action>"), "Resource": resource}
    where = {"Signing service": service, "Region": region}
    if not options["role_arn"]:
        return {
            "Studio's role": studio["AWS"],
            **where,
            "Example resource policy": _policy(Principal=studio, **access),
        }
    external_id = aws_iam.external_id(connector_id)
    condition = {"StringEquals": {"sts:ExternalId": external_id}}
    return {
        "External ID": external_id,
        **where,
        "Trust policy": _policy(Principal=studio, Action="sts:AssumeRole", Condition=condition),
        "Example permission policy": _policy(**access),
        "Policy for Studio's role": _policy(Action="sts:AssumeRole", Resource=options["role_arn"]),
    }


def own_role(region: str) -> str:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        arn = aws.client("sts", region).get_caller_identity()["Arn"]
    except (BotoCoreError, ClientError):
        return UNKNOWN_ROLE
    # STS names the session. A policy should name the role.
    return re.sub(r":sts::(\d+):assumed-role/([^/]+)/.*", r":iam::\1:role/\2", arn)


def _policy(**statement: Any) -> str:
    return json.dumps(
        {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}, indent=2
    )
