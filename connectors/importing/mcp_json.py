"""The lists of MCP servers that Claude, Cursor and VS Code keep."""

import base64
import json
import re
from typing import Any

from django.core.exceptions import ValidationError
from yarl import URL

from connectors import text
from connectors.entry import Entry
from connectors.importing import creation
from connectors.importing.creation import Imported
from connectors.models import Connector
from connectors.signin.headers import RESERVED

MOST_SERVERS = 500
URL_KEYS = ("url", "serverUrl", "httpUrl")
TRANSPORTS = {"http": "http", "streamablehttp": "http", "remote": "http", "sse": "sse"}
# What the client fills in from its environment or asks for, or what someone meant to replace.
PLACEHOLDER = re.compile(r"\$\{[^}]*\}|\{env:[^}]*\}|(^|\s)\$[A-Z_]+$|<[\w -]+>|\bYOUR[_-][A-Z]")
SECRET_NAME = re.compile(
    r"^.$|key|token|secret|auth|sig|pass|credential|code|config", re.IGNORECASE
)
LIKE_A_KEY = re.compile(r"^(?=.*[0-9A-Z])[^ ,]{16}")


def servers_in(data: dict[str, Any]) -> list[tuple[str, Any]] | None:
    """None if it is another kind of file."""
    projects = data.get("projects")
    parts = [data, data.get("mcp"), *(projects.values() if isinstance(projects, dict) else ())]
    lists = [
        part[key]
        for part in parts
        for key in ("mcpServers", "servers", "mcp.servers")
        if isinstance(part, dict) and isinstance(part.get(key), dict)
    ]
    if (
        not lists
        and data
        and all(isinstance(v, dict) and v.keys() & {*URL_KEYS, "command"} for v in data.values())
    ):
        lists = [data]
    return [pair for servers in lists for pair in servers.items()] if lists else None


def install(servers: list[tuple[str, Any]], *, by: Any) -> Imported:
    if not 0 < len(servers) <= MOST_SERVERS:
        raise ValidationError(f"The file must list from 1 to {MOST_SERVERS} servers.")
    done = Imported()
    for name, server in servers:
        name = text.excerpt(name.strip(), 80)[:100]
        try:
            entry = _entry(name, server)
            # A name that was taken got a number after it.
            named = re.compile(rf"{re.escape(name)}|{re.escape(name[:90])} \d+")
            for known in Connector.objects.filter(current__url=entry["url"]):
                if named.fullmatch(known.name):
                    raise ValidationError(f"It is already here, as {known.slug}.")
            done.connectors.append(
                creation.create(entry, by=by, note="From an mcp.json", takes_secrets=True)
            )
        except ValidationError as error:
            done.skipped.append(f"{name}: {' '.join(error.messages)}")
    return done


def _entry(name: str, server: Any) -> Entry:
    if not isinstance(server, dict):
        raise ValidationError("Its entry is not an object.")
    written = next(
        (server[key] for key in URL_KEYS if isinstance(server.get(key), str)), ""
    ).strip()
    kind = re.sub(r"[_-]", "", str(server.get("type") or server.get("transport") or "")).lower()
    if kind in ("stdio", "local") or (not written and "command" in server):
        bridged = "mcp-remote" in str([server.get("command"), server.get("args")])
        advice = " It bridges to a remote server, whose URL you can add yourself." * bridged
        raise ValidationError(f"It is a local (stdio) program, and Studio runs none.{advice}")
    if not written:
        raise ValidationError("It has no URL.")
    if kind and kind not in TRANSPORTS:
        raise ValidationError(f"Its type is {text.excerpt(kind, 20)}. Studio speaks http and sse.")
    url = _url(written)
    is_sse = url.path.rstrip("/").endswith("/sse") and "httpUrl" not in server
    url, signin = _signin(url, server)
    return {
        "slug": creation.slug_from(name),
        "name": name or "Unnamed",
        "url": str(url),
        "transport": TRANSPORTS.get(kind) or ("sse" if is_sse else "http"),
        "enabled": server.get("disabled") is not True and server.get("enabled") is not False,
        "signin": signin,
        "tools": {
            tool: {"enabled": False}
            for key in ("disabledTools", "excludeTools")
            if isinstance(server.get(key), list)
            for tool in map(str, server[key])
        },
    }


def _url(written: str) -> URL:
    written = re.sub(r"\$\{\w+:-([^}]+)\}", r"\1", written)  # Claude's ${NAME:-default}.
    if PLACEHOLDER.search(written.partition("?")[0]):
        raise ValidationError("Its URL has a placeholder. Put the real address there.")
    try:
        return URL(written)
    except ValueError:
        raise ValidationError("Its URL is not valid.") from None


def _signin(url: URL, server: dict[str, Any]) -> tuple[URL, Entry]:
    """Returns the URL without its secrets."""
    given = server.get("headers") or {}
    if not isinstance(given, dict):
        raise ValidationError("Its headers are not an object.")
    headers = {k.strip(): v for k, v in given.items() if k.strip().lower() not in RESERVED}
    if url.user or url.password:
        pair = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
        headers.setdefault("Authorization", f"Basic {pair}")
        url = url.with_user(None)
    app = server.get("oauth", server.get("auth"))
    has_app = app is True or isinstance(app, dict)
    has_secret_query = any(
        SECRET_NAME.search(name) or LIKE_A_KEY.search(value) or PLACEHOLDER.search(value)
        for name, value in url.query.items()
    )
    if has_secret_query + bool(headers) + has_app > 1:
        raise ValidationError(
            "It has more than one of headers, OAuth and a key in its URL. Keep one."
        )
    if headers:
        rows = [{"key": k, "header": k, "value": _secret(v)} for k, v in headers.items()]
        return url, {"method": "headers", "credentials": rows}
    if has_app:
        app = (
            {k.lower().replace("_", ""): v for k, v in app.items()} if isinstance(app, dict) else {}
        )
        scopes = app.get("scopes") or ""
        return url, {
            "method": "oauth",
            "scopes": " ".join(map(str, scopes)) if isinstance(scopes, list) else scopes,
            "registered": bool(app.get("clientid")),
            "client_id": _secret(app.get("clientid")),
            "client_secret": _secret(app.get("clientsecret")),
        }
    # Any of them may be a key, whatever it is called.
    if url.query and len(set(url.query)) == len(url.query) and all(url.query.values()):
        rows = [{"key": key, "value": _secret(value)} for key, value in url.query.items()]
        return url.with_query(None), {"method": "query", "credentials": rows}
    if has_secret_query:
        raise ValidationError(
            "Its URL has a key beside an empty or repeated parameter. Remove that."
        )
    return url, {"method": "none"}


def _secret(value: Any) -> str:
    """Blank, so that it needs a credential, where the file has only a placeholder."""
    written = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return "" if PLACEHOLDER.search(written) else written.strip()
