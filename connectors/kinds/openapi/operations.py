"""A document's operations as tools. Each keeps, as `operation`, how to make its request."""

import re
from typing import Any

import pydantic
from django.conf import settings
from django.core.exceptions import ValidationError
from openapi_pydantic import Operation, Parameter

from connectors.kinds.openapi import bodies, media
from connectors.kinds.openapi import document as whole
from connectors.kinds.openapi.requests import STYLES
from connectors.kinds.openapi.schemas import Schemas, Unsupported
from connectors.lib import text
from connectors.signin.headers import RESERVED

MAX_DESCRIPTION_LENGTH = 2000
# An agent must not set a credential, or make a write out of what counts as a read.
NOT_FOR_AGENTS = RESERVED | {
    *("authorization", "cookie", "proxy-authorization", "expect", "te", "trailer", "user-agent"),
    *("x-http-method", "x-http-method-override", "x-method-override", "_method"),
}


def list_tools(document: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """The tools, and why each of the other operations was skipped."""
    reader, tools, skipped = _Reader(document), [], []
    for path, item in document["paths"].items():
        if path.startswith("x-"):
            continue
        try:
            item = reader.schemas.follow(item)
        except Unsupported as why:
            skipped.append(f"{path}: {why}")
            continue
        for method in (key for key in item if key in whole.METHODS):
            try:
                tools.append(reader.tool(method.upper(), path, item, item[method]))
            except Unsupported as why:
                skipped.append(f"{method.upper()} {path}: {why}")
            except pydantic.ValidationError as error:
                first = error.errors()[0]
                place = f"{error.title.lower()} {'.'.join(map(str, first['loc']))}"
                skipped.append(f"{method.upper()} {path}: {place}: {first['msg']}.")
        if len(tools) + len(skipped) > (limit := settings.STUDIO_MAX_LISTED_TOOLS):
            raise ValidationError(f"The document has over {limit:,} operations, the limit.")
    return tools, [text.excerpt(reason, 400) for reason in skipped]


class _Reader:
    def __init__(self, document: dict[str, Any]) -> None:
        self.schemas = Schemas(document)
        self.address = whole.preferred(whole.addresses(document))
        self.names: set[str] = set()
        self.credentials = {
            (scheme.security_scheme_in, scheme.name.lower())
            for scheme in whole.schemes(document).values()
            if scheme.name
        }

    def tool(self, method: str, path: str, item: dict[str, Any], given: Any) -> dict[str, Any]:
        given = self.schemas.follow(given)
        # Only the parts that are used, so that a flaw elsewhere does not cost the operation.
        texts = {
            k: str(given[k]) for k in ("operationId", "summary", "description") if given.get(k)
        }
        about = Operation.model_validate(texts | {"deprecated": given.get("deprecated") is True})
        self._check(method, path, whole.addresses(given) or whole.addresses(item))

        properties: dict[str, Any] = {}
        required, parameters = [], []
        body: dict[str, Any] = {"body": None}
        if method in ("GET", "HEAD"):
            if self.schemas.follow(given.get("requestBody") or {}).get("required") is True:
                raise Unsupported(f"it needs a body, which a {method} does not carry.")
        elif given.get("requestBody"):
            body, properties["body"], is_required = bodies.read(self.schemas, given["requestBody"])
            required += ["body"] * is_required
        for parameter, schema, is_json in self._parameters(path, item, given):
            place = parameter.param_in.value
            argument = _free_name(re.sub(r"[^A-Za-z0-9_.-]", "_", parameter.name)[:60], properties)
            described = {"description": parameter.description} if parameter.description else {}
            properties[argument] = schema | described
            required += [argument] * (parameter.required or place == "path")
            style = parameter.style or STYLES[place][0]
            if style not in STYLES[place]:
                raise Unsupported(
                    f"{parameter.name} has the style {style}, which is not for a {place}."
                )
            explode = style == "form" if parameter.explode is None else parameter.explode
            parameters.append(
                {"argument": argument, "name": parameter.name, "in": place}
                | {"style": "json" if is_json else style, "explode": explode}
            )
        schema = self.schemas.whole(properties, required)

        wanted = re.sub(r"[^A-Za-z0-9_-]+", "_", about.operationId or "").strip("_")
        wanted = wanted or re.sub(r"[^A-Za-z0-9]+", "_", f"{method.lower()} {path}").strip("_")
        self.names.add(name := _free_name(wanted[:120], self.names))
        said = dict.fromkeys(s.strip() for s in (about.summary, about.description) if s)
        description = "Deprecated. " * about.deprecated + ("\n\n".join(said) or f"{method} {path}")
        return {
            "name": name,
            "description": text.excerpt(description, MAX_DESCRIPTION_LENGTH),
            "inputSchema": schema,
            "annotations": {"readOnlyHint": method in ("GET", "HEAD")},
            "operation": {"method": method, "path": path, "parameters": parameters, **body},
        }

    def _check(self, method: str, path: str, addresses: list[str]) -> None:
        if method == "TRACE":
            raise Unsupported("TRACE would send the credentials back.")
        self.address = self.address or whole.preferred(addresses)
        if addresses and self.address not in addresses:
            raise Unsupported(f"it is on another server, {addresses[0]}.")
        if (
            not path.startswith("/")
            or not path.isprintable()
            or re.search(r"[?#\\]|/(\.|%2e){1,2}(/|$)", path, re.IGNORECASE)
        ):
            raise Unsupported("its path is not a plain one that starts with /.")

    def _parameters(
        self, path: str, item: dict[str, Any], operation: dict[str, Any]
    ) -> list[tuple[Parameter, dict[str, Any], bool]]:
        """Each with its schema, and whether it is sent as JSON. The operation's own come last."""
        found = {}
        for part in (item, operation):
            if not isinstance(listed := part.get("parameters") or [], list):
                raise Unsupported("its parameters are not a list.")
            for given in map(self.schemas.follow, listed):
                used = ("name", "in", "description", "required", "style", "explode")
                parameter = Parameter.model_validate(
                    {k: given[k] for k in used if given.get(k) is not None}
                )
                kind, about = bodies.best_media(given.get("content") or {"": given})
                schema = whole.mapping(about.get("schema"))
                found[parameter.param_in.value, parameter.name] = (
                    parameter,
                    schema,
                    media.is_json(kind),
                )

        in_path = re.findall(r"\{([^{}]*)\}", path)
        if missing := [name for name in in_path if ("path", name) not in found]:
            raise Unsupported(f"its path has {{{missing[0]}}}, which no parameter describes.")
        kept = []
        for (place, name), entry in found.items():
            is_ours = (place, name.lower()) in self.credentials or (
                name.lower() in (NOT_FOR_AGENTS if place == "header" else {"_method"})
            )
            is_sendable = place != "cookie" and (
                place != "header" or re.fullmatch(r"[\w.-]+", name, re.ASCII)
            )
            if not (is_ours or is_sendable) and entry[0].required:
                raise Unsupported(f"it needs the {place} {name}, which Studio cannot send.")
            if is_sendable and not is_ours and (place != "path" or name in in_path):
                kept.append(entry)
        return kept


def _free_name(wanted: str, taken: Any) -> str:
    name, number = wanted or "_", 1
    while name in taken:
        name = f"{wanted}_{(number := number + 1)}"
    return name
