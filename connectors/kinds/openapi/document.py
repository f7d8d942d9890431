"""What an OpenAPI document says as a whole: its name, its address and how to sign in."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from django.core.exceptions import ValidationError
from openapi_pydantic import SecurityScheme, Server

from connectors.egress import urls

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")


def check(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict) or not data.keys() & {"openapi", "swagger"}:
        raise ValidationError("This is not an OpenAPI document: it has no openapi key.")
    if not str(data.get("openapi")).startswith(("3.0", "3.1")):
        version = str(data.get("openapi", data.get("swagger")))[:20]
        raise ValidationError(f"This is OpenAPI {version}. Convert it to 3.0 or 3.1.")
    if not isinstance(data.get("paths"), dict) or not data["paths"]:
        raise ValidationError("The document has no paths, so there is nothing to call.")
    return data


def about(document: dict[str, Any], key: str) -> str:
    value = mapping(document.get("info")).get(key)
    return "" if value is None else str(value).strip()


def addresses(part: dict[str, Any]) -> list[str]:
    """Of the servers that the document, a path or an operation names."""
    found = []
    for given in part["servers"] if isinstance(part.get("servers"), list) else ():
        with suppress(ValueError):
            url = Server.model_validate({"url": mapping(given).get("url")}).url
            for name, variable in mapping(given.get("variables")).items():
                url = url.replace(f"{{{name}}}", str(mapping(variable).get("default", "")))
            found.append(("https:" + url if url.startswith("//") else url).rstrip("/"))
    return found


def base_url(document: dict[str, Any], source_url: str) -> str:
    found = []
    for address in addresses(document) or [""]:
        with suppress(ValidationError, ValueError):
            urls.validate_url(url := urljoin(source_url, address or "/").rstrip("/"))
            found.append(url)
    if not (usable := [url for url in found if "{" not in url]):
        raise ValidationError("The document gives no full address for the API. Give its URL too.")
    return preferred(usable)


def preferred(found: list[str]) -> str:
    return min(found, key=lambda url: url.startswith("http:"), default="")


def schemes(document: dict[str, Any]) -> dict[str, SecurityScheme]:
    found = {}
    for name, given in mapping(mapping(document.get("components")).get("securitySchemes")).items():
        with suppress(ValueError):
            found[name] = SecurityScheme.model_validate(given)
    return found


def signin(document: dict[str, Any], url: str) -> dict[str, Any]:
    """A `signin` entry, without values, for the way that most operations take first."""
    known = schemes(document)
    ways = Counter(tuple(name for name in way if name in known) for way in _first_ways(document))
    chosen = [known[name] for name in max(ways, key=ways.__getitem__, default=())]
    if not chosen:
        return {"method": "none"}
    flow = chosen[0].flows and chosen[0].flows.clientCredentials
    if flow and flow.tokenUrl and urls.is_private_enough(url):
        with suppress(ValidationError, ValueError):
            urls.validate_private_url(token_url := urljoin(url, flow.tokenUrl))
            return {"method": "client_credentials", "token_url": token_url}
    if all(each.security_scheme_in == "query" for each in chosen):
        return {"method": "query", "credentials": [{"key": each.name} for each in chosen]}
    places = {"header": None, "cookie": "Cookie"}
    headers = {places.get(str(s.security_scheme_in), "Authorization") or s.name for s in chosen}
    return {
        "method": "headers",
        "credentials": [{"key": h, "header": h} for h in sorted(map(str, headers))],
    }


def _first_ways(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for item in document["paths"].values():
        for method, operation in mapping(item).items():
            if method in METHODS:
                ways: Any = mapping(operation).get("security", document.get("security"))
                is_optional = not isinstance(ways, list) or not ways or {} in ways
                yield {} if is_optional else mapping(ways[0])


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
