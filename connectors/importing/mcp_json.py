"""The lists of MCP servers that Claude, Cursor and VS Code keep."""

import base64
import json
import re
from typing import Any

from django.core.exceptions import ValidationError
from yarl import URL

from connectors.importing import creation
from connectors.importing.creation import Imported
from connectors.importing.entries import ConfigEntry
from connectors.lib import slugs, text
from connectors.lib.people import Person
from connectors.lib.secrecy import Secrecy, secrecy
from connectors.models import Connector
from connectors.signin.headers import RESERVED

MOST_SERVERS = 500
URL_KEYS = ("url", "serverUrl", "httpUrl")
TRANSPORTS = {"http": "http", "streamablehttp": "http", "remote": "http", "sse": "sse"}
# What the client fills in from its environment or asks for, or what someone meant to replace.
PLACEHOLDER = re.compile(r"\$\{[^}]*\}|\{env:[^}]*\}|(^|\s)\$[A-Z_]+$|<[\w -]+>|\bYOUR[_-][A-Z]")
# In lower case and without underscores. The last of each is a key inside `tools`.
INCLUDING = ("includetools", "tools", "enabledtools", "allowedtools", "include")
EXCLUDING = ("excludetools", "disabledtools", "exclude")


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


def install(servers: list[tuple[str, Any]], *, by: Person | None) -> Imported:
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


def _entry(name: str, server: Any) -> ConfigEntry:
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
    return {
        "slug": slugs.from_name(name, "api"),
        "name": name or "Unnamed",
        "transport": TRANSPORTS.get(kind) or ("sse" if is_sse else "http"),
        "enabled": server.get("disabled") is not True and server.get("enabled") is not False,
        **_address(url, server),
        **_switches(server),
    }


def _switches(server: dict[str, Any]) -> ConfigEntry:
    """A tool is on only if every list of tools to include has it, and no list to exclude."""
    lists = {key.lower().replace("_", ""): value for key, value in server.items()}
    if isinstance(lists.get("tools"), dict):
        lists |= _as_lists(lists.pop("tools"))
    included: set[str] | None = None
    excluded = {name for key in EXCLUDING for name in _names(lists, key) or ()}
    for key in INCLUDING:
        if (names := _names(lists, key)) is not None and "*" not in names:
            included = names if included is None else included & names
    switches = {name: {"enabled": True} for name in sorted(included or ())}
    switches |= {name: {"enabled": False} for name in sorted(excluded - {"*"})}
    if "*" in excluded:
        return {"only_named_tools": True}
    return {"tools": switches, "only_named_tools": included is not None}


def _as_lists(tools: dict[str, Any]) -> dict[str, Any]:
    """From `tools` as an object, which has either the two lists or a switch for each tool."""
    if tools.keys() <= {"include", "exclude"}:
        return tools
    switches = {k: v.get("enabled") if isinstance(v, dict) else v for k, v in tools.items()}
    if not all(isinstance(is_on, bool) for is_on in switches.values()):
        raise ValidationError("Its tools do not say which are on. Give a list of names.")
    off = [name for name, is_on in switches.items() if not is_on]
    return {"include": [name for name in switches if name not in off] or None, "exclude": off}


def _names(server: dict[str, Any], key: str) -> set[str] | None:
    given = server.get(key)
    if given is None:
        return None
    listed = given.split(",") if isinstance(given, str) else given
    if not (isinstance(listed, list) and all(isinstance(name, str) for name in listed)):
        raise ValidationError(f"Its {key} is not a list of names.")
    return {name.partition("(")[0].strip() for name in listed} - {""}  # Gemini allows name(…).


def _url(written: str) -> URL:
    written = re.sub(r"\$\{\w+:-([^}]+)\}", r"\1", written)  # Claude's ${NAME:-default}.
    if PLACEHOLDER.search(written.partition("?")[0]):
        raise ValidationError("Its URL has a placeholder. Put the real address there.")
    try:
        return URL(written)
    except ValueError:
        raise ValidationError("Its URL is not valid.") from None


def _address(url: URL, server: dict[str, Any]) -> ConfigEntry:
    """The URL, the settings that go with it, and the sign-in for whatever may be a secret."""
    given = server.get("headers") or {}
    if not isinstance(given, dict):
        raise ValidationError("Its headers are not an object.")
    headers = {k.strip(): _text(v) for k, v in given.items() if k.strip().lower() not in RESERVED}
    if url.user or url.password:
        pair = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
        headers.setdefault("Authorization", f"Basic {pair}")
        url = url.with_user(None)
    secret_headers = {name: value for name, value in headers.items() if _is_secret(name, value)}
    secret_query = {name: value for name, value in url.query.items() if _is_secret(name, value)}
    if any(len(url.query.getall(name)) > 1 for name in secret_query):
        raise ValidationError("Its URL has a key twice. Remove one.")
    # One that is repeated has no place but the URL.
    repeated = [(k, v) for k, v in url.query.items() if len(url.query.getall(k)) > 1]
    moved = url.query.keys() - secret_query.keys() - dict(repeated).keys()
    return {
        "url": str(url.with_query(repeated)),
        "headers": {name: value for name, value in headers.items() if name not in secret_headers},
        "query": {name: url.query[name] for name in moved},
        "signin": _signin(server, secret_headers, secret_query),
    }


def _is_secret(name: str, value: str) -> bool:
    return bool(PLACEHOLDER.search(value)) or secrecy(name, value) > Secrecy.SETTING


def _signin(server: dict[str, Any], headers: dict[str, str], query: dict[str, str]) -> ConfigEntry:
    app = server.get("oauth", server.get("auth"))
    has_app = app is True or isinstance(app, dict)
    if bool(query) + bool(headers) + has_app > 1:
        raise ValidationError(
            "It has more than one of a key in its headers, a key in its URL and OAuth "
            f"({text.excerpt(', '.join([*headers, *query]), 100)}). Keep one."
        )
    if headers:
        rows = [{"key": k, "header": k, "value": _secret(v)} for k, v in headers.items()]
        return {"method": "headers", "credentials": rows}
    if query:
        rows = [{"key": key, "value": _secret(value)} for key, value in query.items()]
        return {"method": "query", "credentials": rows}
    if has_app:
        app = (
            {k.lower().replace("_", ""): v for k, v in app.items()} if isinstance(app, dict) else {}
        )
        scopes = app.get("scopes") or ""
        # Each that is named is needed, even where its value is a placeholder.
        named = {"client_id": app.get("clientid"), "client_secret": app.get("clientsecret")}
        return {
            "method": "oauth",
            "scopes": " ".join(map(str, scopes)) if isinstance(scopes, list) else scopes,
            **{key: _secret(value) for key, value in named.items() if value},
        }
    return {"method": "none"}


def _text(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _secret(value: Any) -> str:
    """Blank, so that it needs a credential, where the file has only a placeholder."""
    return "" if PLACEHOLDER.search(written := _text(value)) else written
