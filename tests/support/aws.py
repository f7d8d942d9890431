"""AWS on loopback: moto, and a check of Signature Version 4 that owes nothing to botocore."""

import hashlib
import hmac
import os
import re
from urllib.parse import parse_qsl

import aiohttp
from aiohttp import web

DENIED = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"


class Aws:
    """In front of moto, which lets anyone assume any role and keeps no list of requests."""

    def __init__(self, moto):
        self.moto, self.requests, self.is_down = moto, [], False
        self.untrusting = set()  # Roles that refuse.
        self.keys = {os.environ["AWS_ACCESS_KEY_ID"]: (os.environ["AWS_SECRET_ACCESS_KEY"], None)}

    async def handle(self, request):
        body = await request.read()
        target = request.headers.get("X-Amz-Target")
        asked = {"Action": target.partition(".")[2]} if target else dict(parse_qsl(body.decode()))
        self.requests.append(asked)
        if self.is_down or asked.get("RoleArn") in self.untrusting:
            return web.Response(status=403, text=DENIED)
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        async with aiohttp.request("POST", self.moto, data=body, headers=headers) as answer:
            text = await answer.text()
        if asked["Action"] == "AssumeRole":
            key, secret, token = (
                re.search(f"<{tag}>(.*?)<", text)[1]
                for tag in ("AccessKeyId", "SecretAccessKey", "SessionToken")
            )
            self.keys[key] = (secret, token)
        return web.Response(status=answer.status, text=text, content_type=answer.content_type)

    def signer_of(self, request, body):
        """The access key, region and service of a rightly signed request, or None."""
        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        match = re.fullmatch(pattern, request.headers.get("Authorization", ""))
        if not match or match[1] not in self.keys:
            return None
        key, scope, names, signature = match.groups()
        secret, token = self.keys[key]
        canonical = [
            request.method,
            request.rel_url.raw_path,
            "&".join(sorted(filter(None, request.rel_url.raw_query_string.split("&")))),
            "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
            names,
            hashlib.sha256(body).hexdigest(),
        ]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        derived = f"AWS4{secret}".encode()
        for part in [
            *scope.split("/"),
            f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}",
        ]:
            derived = hmac.digest(derived, part.encode(), "sha256")
        is_right = (
            derived.hex() == signature and request.headers.get("X-Amz-Security-Token") == token
        )
        return (key, *scope.split("/")[1:3]) if is_right and "host" in names else None
