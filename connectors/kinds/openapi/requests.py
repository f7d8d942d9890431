"""The request for one call of an operation."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

import httpx
import uritemplate

from connectors.failures import Failure
from connectors.kinds.invocation import Invocation
from connectors.kinds.openapi import media, uploads
from connectors.lib import jsontext
from connectors.targets.target import Target

STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
}
OPERATORS = {"simple": "", "json": "", "label": ".", "matrix": ";"}
SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def build(target: Target, invocation: Invocation) -> httpx.Request:
    """Raises a `Failure` for arguments that cannot be sent as they are."""
    try:
        return _build(
            target,
            invocation.tool.definition["operation"],
            jsontext.loads(invocation.arguments_json),
        )
    except (httpx.InvalidURL, UnicodeError):
        raise _refusal(
            "They are too long for a URL, or have a character that cannot be sent."
        ) from None


def _build(target: Target, operation: dict[str, Any], arguments: dict[str, Any]) -> httpx.Request:
    base, in_path = httpx.URL(target.url), {}
    query: list[tuple[str, str]] = []
    headers = {"Accept": "application/json, */*;q=0.8", "User-Agent": "connector-studio"}
    credentials = target.login.options.get("credentials", ())
    fixed = {"_method", *base.params, *target.query}
    fixed |= {row["key"] for row in credentials if "header" not in row}
    declared = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
    for parameter in operation["parameters"]:
        name, value = parameter["name"], arguments.get(parameter["argument"])
        if parameter["style"] == "json" and value is not None:
            value = jsontext.dumps(value)
        if parameter["in"] == "path":
            in_path[name] = _segment(parameter, value)
        elif value is not None and parameter["in"] == "query":
            pairs = list(_pairs(name, value, parameter["style"], parameter["explode"]))
            # An object's keys must not stand in for a parameter that rules and people looked at.
            if clash := {key for key, _ in pairs} & (fixed | (declared - {name})):
                raise _refusal(f"{parameter['argument']} may not set the parameter {min(clash)}.")
            query += pairs
        elif value is not None:
            headers[name] = _header(parameter, value)

    parts = re.split(r"\{([^{}]*)\}", operation["path"])
    path = "".join(
        in_path[p] if n % 2 else quote(p, "/%:@!$&'()*+,;=") for n, p in enumerate(parts)
    )
    # Servers and proxies that decode a path would follow these to another operation.
    if re.search(r"(/|%2F|%5C)\.{1,2}(/|%2F|%5C|;|%3B|$)", path):
        raise _refusal("A value in the path cannot be . or .., or have one between slashes.")
    written = b"&".join(filter(None, [base.query, _encoded(query)]))
    raw_path = base.raw_path.partition(b"?")[0].rstrip(b"/") + path.encode()
    url = base.copy_with(raw_path=raw_path + (b"?" + written if written else b""))

    content = b""
    if operation["body"] and "body" in arguments:
        headers["Content-Type"], content = _body(operation, arguments["body"])
    return httpx.Request(operation["method"], url, headers=headers, content=content)


def _segment(parameter: dict[str, Any], value: Any) -> str:
    texts = _texts(value)
    if value is None or not texts:
        raise _refusal(f"{parameter['argument']} is part of the path, and cannot be empty.")
    template = f"{{{OPERATORS[parameter['style']]}v{'*' * parameter['explode']}}}"
    expanded = uritemplate.expand(template, v=texts)
    is_named = parameter["style"] == "matrix" and not (
        parameter["explode"] and isinstance(value, dict)
    )
    return re.sub(r";v\b", f";{quote(parameter['name'])}", expanded) if is_named else expanded


def _header(parameter: dict[str, Any], value: Any) -> str:
    written = _joined(value, ",", "=" if parameter["explode"] else ",")
    if not (written.isascii() and written.isprintable()):
        raise _refusal(f"{parameter['argument']} goes in a header, and must be one line of ASCII.")
    return written.strip()


def _pairs(name: str, value: Any, style: str, explode: bool) -> Iterator[tuple[str, str]]:
    """The values are escaped, so that a separator inside one is not taken for the real thing."""
    if style == "deepObject" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pairs(f"{name}[{key}]", item, style, explode)
        return
    escaped, separator = _texts(value, _escaped), SEPARATORS.get(style, ",")
    if explode and isinstance(value, dict):
        yield from escaped.items()
    elif explode and isinstance(value, list):
        yield from ((name, item) for item in escaped)
    elif isinstance(value, dict):
        yield name, _joined({_escaped(k): v for k, v in escaped.items()}, separator, separator)
    else:
        yield name, _joined(escaped, separator, separator)


def _escaped(value: Any) -> str:
    return quote(_text(value), safe="")


def _encoded(pairs: Iterable[tuple[str, str]]) -> bytes:
    return "&".join(f"{_escaped(name)}={value}" for name, value in pairs).encode()


def _body(operation: dict[str, Any], value: Any) -> tuple[str, bytes]:
    kind = operation["body"]
    if media.bare(kind) == media.FORM:
        return kind, _encoded(_form(value, operation.get("encoding", {})))
    try:
        if kind == media.MULTIPART:
            return uploads.multipart(value, operation)
        if operation.get("is_file"):
            return uploads.whole(value, operation)
    except UnicodeError:
        raise  # A ValueError too, but `build` has the words for it.
    except ValueError as error:
        raise _refusal(str(error)) from None
    if media.is_json(kind):
        return kind, jsontext.dumps(value).encode()
    return f"{media.bare(kind)}; charset=utf-8", _text(value).encode()


def _form(fields: Any, encoding: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not isinstance(fields, dict):
        raise _refusal("The body is sent as a form, and must be an object.")
    for name, value in fields.items():
        # Where the document is silent: APIs that take nested values in a form use brackets.
        style, explode = encoding.get(name) or ("deepObject" if _is_nested(value) else "form", True)
        pairs = list(
            _pairs(name, jsontext.dumps(value) if style == "json" else value, style, explode)
        )
        if clash := {key for key, _ in pairs} & (fields.keys() - {name}):
            raise _refusal(f"The body sets {min(clash)} twice.")
        yield from pairs


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or jsontext.depth(value) > 1


def _joined(value: Any, between_items: str, after_key: str) -> str:
    texts = _texts(value)
    if isinstance(texts, dict):
        texts = [f"{key}{after_key}{item}" for key, item in texts.items()]
    return between_items.join(texts) if isinstance(texts, list) else texts


def _texts(value: Any, write: Callable[[Any], str] | None = None) -> Any:
    write = write or _text
    if isinstance(value, dict):
        return {key: write(item) for key, item in value.items()}
    return list(map(write, value)) if isinstance(value, list) else write(value)


def _text(value: Any) -> str:
    return "" if value is None else jsontext.as_text(value)


def _refusal(why: str) -> Failure:
    return Failure("invalid_arguments", f"The arguments were not sent. {why}")
