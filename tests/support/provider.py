"""An OAuth provider that a test can script. It is as strict as real ones about reuse."""

import asyncio
import base64
import hashlib
import secrets
import time
from urllib.parse import unquote

from aiohttp import web
from yarl import URL


class Provider:
    """Also answers at Entra ID's paths, where it refuses a resource indicator as Entra does."""

    def __init__(self, url):
        self.issuer = url.removesuffix("/mcp")
        self.tenant, self.token_url = self.issuer.rpartition("/")[2], f"{self.issuer}/token"
        self.client_id, self.client_secret = (
            f"canary-{what}-{secrets.token_hex(6)}" for what in ("id", "s/e+c")
        )
        self.clients = {self.client_id: self.client_secret}
        self.metadata, self.lifetime, self.rotates, self.fault = {}, 3600, True, None
        self.codes, self.access, self.refresh, self.requests, self.revoked = {}, {}, {}, [], []
        self.issued = set()

    def count(self, grant_type):
        return sum(form["grant_type"] == grant_type for form in self.requests)

    def holder(self, request):
        who, expires_at = self.access.get(request.headers.get("Authorization", "")[7:], (None, 0))
        return who if time.time() < expires_at else None

    def describe(self, resource):
        return web.json_response(
            {
                "resource": resource,
                "authorization_servers": [self.issuer],
                "scopes_supported": ["crm"],
            }
        )

    def approve(self, url, who):
        """What the person's browser would be sent back to."""
        asked = URL(url).query
        assert url.startswith(self.issuer) and asked["code_challenge_method"] == "S256"
        assert ("resource" in asked) == ("/oauth2/v2.0/" not in url)
        self.codes[code := secrets.token_hex(8)] = (who, asked)
        issuer = {"iss": self.issuer} if "resource" in asked else {}
        return str(URL(asked["redirect_uri"]).with_query(code=code, state=asked["state"], **issuer))

    async def handle(self, request):
        if ".well-known" in request.path:
            endpoints = {
                "authorization": "authorize",
                "token": "token",
                "registration": "register",
                "revocation": "revoke",
            }
            found = {
                f"{name}_endpoint": f"{self.issuer}/{path}" for name, path in endpoints.items()
            }
            found |= {"issuer": self.issuer, "code_challenge_methods_supported": ["S256"]}
            return web.json_response(found | self.metadata)
        if request.path.endswith("/register"):
            self.clients[client_id := secrets.token_hex(8)] = None
            return web.json_response({"client_id": client_id}, status=201)
        form = dict(await request.post())
        if request.path.endswith("/revoke"):
            self.revoked.append(form["token"])
            return web.Response()
        if basic := request.headers.get("Authorization"):
            pair = map(unquote, base64.b64decode(basic[6:]).decode().split(":"))
            form |= dict(zip(("client_id", "client_secret"), pair, strict=True)) | {"basic": True}
        self.requests.append(form)
        await asyncio.sleep(0.02)
        if self.fault:
            return self.fault(form)
        if self.clients.get(form.get("client_id"), "unknown") != form.get("client_secret"):
            return web.json_response(
                {"error": "invalid_client", "error_description": str(form)}, status=401
            )
        if "/oauth2/v2.0/" in request.path and "resource" in form:
            return web.json_response({"error": "invalid_target"}, status=400)
        return self._grant(form)

    def _grant(self, form):
        answer = {"access_token": f"canary-access-{secrets.token_hex(6)}", "token_type": "Bearer"}
        who, renewing = "client", form["grant_type"] == "refresh_token"
        if form["grant_type"] == "authorization_code":
            who, asked = self.codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(
                hashlib.sha256(form["code_verifier"].encode()).digest()
            )
            assert proof.decode().rstrip("=") == asked["code_challenge"]
        elif renewing:
            who = (self.refresh.pop if self.rotates else self.refresh.get)(
                form["refresh_token"], None
            )
            if who is None:
                return web.json_response({"error": "invalid_grant"}, status=400)
        if who != "client" and (self.rotates or not renewing):
            self.refresh[
                answer.setdefault("refresh_token", f"canary-refresh-{secrets.token_hex(6)}")
            ] = who
        self.access[answer["access_token"]] = (who, time.time() + (self.lifetime or 10**6))
        return web.json_response(answer | ({"expires_in": self.lifetime} if self.lifetime else {}))
