import json
from urllib.parse import parse_qsl, unquote

import pytest
import yaml
from aiohttp import web
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors import health
from connectors.importing import files, replacing
from connectors.models import Connector
from tests.support.receiver import Receiver
from tests.support.world import World, apply, error_of, unique

TEXT, LIST = {"type": "string"}, {"type": "array", "items": {"type": "integer"}}
PET = {"$ref": "#/components/schemas/Pet"}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def body(schema, media="application/json"):
    return {"requestBody": {"required": True, "content": {media: {"schema": schema}}}}


def document(url):
    pet = {
        "type": "object",
        "required": ["id", "name"],
        "properties": {
            "id": {"type": "integer", "readOnly": True},
            "name": TEXT,
            "country": {"type": "string", "enum": ["NO", "SE"], "nullable": True},
            "weight": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            "parent": PET,
        },
    }
    search = [
        parameter("tags", schema=LIST),
        parameter("ids", schema=LIST, explode=False),
        parameter("$filter", schema={"type": "object"}, style="deepObject"),
        parameter("old", schema={"type": "boolean"}),
        parameter("X-Trace", "header"),
        parameter("X-Key", "header", required=True),
        parameter("X-HTTP-Method-Override", "header"),
    ]
    return {
        "openapi": "3.0.3",
        "info": {"title": "Pet shop", "version": "1"},
        "servers": [{"url": url + "/{v}", "variables": {"v": {"default": "v1"}}}],
        "security": [{"key": []}],
        "paths": {
            "/pets": {
                "get": {"operationId": "pets/list", "summary": "List pets", "parameters": search},
                "post": {"operationId": "add", **body(PET)},
                "put": {
                    "operationId": "form",
                    **body({"type": "object"}, "application/x-www-form-urlencoded"),
                },
            },
            "/pets/{id}": {
                "parameters": [parameter("id", "path")],
                "get": {"operationId": "one"},
                "head": {},
            },
            "/photo": {"post": body(PET, "application/xml")},
            "/far": {
                "get": {"servers": [{"url": "https://far.test"}]},
                "post": body({"$ref": "other.yaml#/A"}),
            },
            "/odd/{x}": {"get": {}, "put": {"parameters": [{"name": "x"}]}},
        },
        "components": {
            "schemas": {"Pet": pet},
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
        },
    }


KEY = {
    "method": "headers",
    "credentials": [{"key": "X-Key", "header": "X-Key", "value": "canary-key"}],
}


@pytest.fixture
def shop(studio, host, tmp_path):
    api, file = host.add(Receiver), tmp_path / "shop.yaml"
    api.answer = lambda _: web.Response(text='{"price": 1.10}', content_type="application/json")
    file.write_text(yaml.safe_dump(document(api.url), sort_keys=False).replace("'NO'", "NO"))
    return World(api, kind="openapi", url=f"{api.url}/v1", document=str(file), signin=KEY)


def test_operations_become_tools_and_the_rest_are_listed_with_the_reason(shop):
    tools = {name.partition("__")[2]: tool for name, tool in shop.api.tools().items()}
    asks = {name: tool["asks"] for name, tool in tools.items()}
    assert asks == {
        "pets_list": False,
        "add": True,
        "form": True,
        "one": False,
        "head_pets_id": False,
    }
    assert list(tools["pets_list"]["input_schema"]["properties"]) == [
        "tags",
        "ids",
        "_filter",
        "old",
        "X-Trace",
    ]
    assert shop.server.url not in str(tools)
    reasons = [
        "application/xml",
        "another server",
        "another file",
        "no parameter describes",
        "Field required",
    ]
    skipped = shop.connector.discovery.skipped
    assert [reason in why for reason, why in zip(reasons, skipped, strict=True)] == [True] * 5


def test_a_read_is_sent_as_the_document_says(shop):
    arguments = {
        "tags": [1, 2],
        "ids": [3, 4],
        "_filter": {"a": {"b": "c d"}},
        "old": True,
        "X-Trace": "t",
    }
    call = shop.call("pets_list", arguments).json()
    assert call["result"]["content"][0]["text"] == '{"price": 1.10}'
    [(request, _)] = shop.server.requests
    assert (request.method, request.path.endswith("/v1/pets")) == ("GET", True)
    assert list(request.query.items()) == [
        ("tags", "1"),
        ("tags", "2"),
        ("ids", "3,4"),
        ("$filter[a][b]", "c d"),
        ("old", "true"),
    ]
    assert (request.headers["X-Key"], request.headers["X-Trace"]) == ("canary-key", "t")
    refused = shop.call("pets_list", {"X-Trace": "a\r\nX-Key: mine"}).json()
    assert (refused["error"]["code"], len(shop.server.requests)) == ("invalid_arguments", 1)


def test_a_write_is_checked_waits_and_arrives_exactly(shop):
    for wrong in ({}, {"name": "a", "weight": 0}, {"name": "a", "parent": {"name": 1}}):
        assert error_of(shop.call("add", {"body": wrong})) == (400, "invalid_arguments")
    pet = {"name": "Åke", "country": "NO", "parent": {"name": "b", "country": None}}
    call = shop.call("add", {"body": pet}).json()
    assert (call["status"], shop.server.requests) == ("waiting", [])
    assert shop.allow(call)["status"] == "succeeded"
    shop.allow(shop.call("form", {"body": {"a": "b&c", "d": {"e": [1]}, "f": [1, 2]}}).json())
    (_, sent), (_, form) = shop.server.requests
    assert json.loads(sent) == pet
    assert parse_qsl(form.decode()) == [("a", "b&c"), ("d[e][0]", "1"), ("f", "1"), ("f", "2")]


def test_a_value_stays_inside_its_part_of_the_path(shop):
    @settings(max_examples=60)
    @given(st.lists(st.sampled_from([*"./\\?#%;{} é", "..", "%2e", "a"]), max_size=4).map("".join))
    def check(value):
        shop.server.requests.clear()
        if shop.status("one", {"id": value}) == "succeeded":
            [(request, _)] = shop.server.requests
            start, _, last = request.raw_path.rpartition("/")
            assert (start.endswith("/v1/pets"), unquote(last)) == (True, value)
            assert not {".", ".."} & set(value.replace("\\", "/").split("/"))
        else:
            assert shop.server.requests == [] and (not value or "." in value)

    check()


def test_styles_encodings_and_servers(studio, host, tmp_path):
    api, form = host.add(Receiver), "application/x-www-form-urlencoded"
    encoding = {"ids": {"explode": False}, "meta": {"contentType": "application/json"}}
    parameters = [
        parameter("account"),
        parameter("filter", schema={}),
        parameter("tags", schema={}, explode=False),
    ]
    paths = {
        "/a": {"get": {"parameters": parameters}, "head": body({})},
        "/b": {"post": {"requestBody": {"content": {form: {"encoding": encoding}}}}},
        "/c": {"post": body({}, "application/json; version=2")},
        "/d": {"servers": [{"url": "/uploads"}], "get": {}},
    }
    whole = {"openapi": "3.1.0", "servers": [{"url": "/v1"}, {"url": "/uploads"}], "paths": paths}
    (file := tmp_path / "api.json").write_text(json.dumps(whole))
    world = World(api, kind="openapi", document=str(file))
    assert [why[:7] for why in world.connector.discovery.skipped] == ["HEAD /a", "GET /d:"]
    assert world.status("get_a", {"account": "mine", "filter": {"account": "other"}}) == "failed"
    world.call("get_a", {"filter": {"x": "&"}, "tags": ["a,b", "c"]})
    world.allow(world.call("post_b", {"body": {"ids": [1, 2], "meta": {"a": 1}}}).json())
    world.allow(world.call("post_c", {"body": {}}).json())
    (read, _), (_, sent), (typed, _) = api.requests
    assert read.raw_path.endswith("/a?x=%26&tags=a%2Cb,c")
    assert sent == b"ids=1,2&meta=%7B%22a%22%3A1%7D"
    assert typed.headers["Content-Type"] == "application/json; version=2"


def test_failures_large_answers_and_echoed_secrets(shop):
    shop.server.answer = lambda request: web.Response(
        status=404, text=f"No: {request.headers['X-Key']}"
    )
    error = shop.call("one", {"id": "1"}).json()["error"]
    assert (error["code"], error["message"][-12:]) == ("tool_error", "No: [secret]")
    for length, has_file in ((24_000, False), (24_001, True)):
        shop.server.answer = lambda _, length=length: web.Response(text="x" * length)
        assert bool(shop.call("one", {"id": "1"}).json()["file"]) == has_file
    shop.server.answer = lambda _: web.Response(status=502)
    assert shop.allow(shop.call("add", {"body": {"name": "a"}}).json())["status"] == "unknown"


def test_a_document_at_a_url_is_read_again_and_a_changed_operation_asks(studio, host):
    api = host.add(Receiver)
    served = document(api.url)
    api.answer = lambda _: web.json_response(served)
    world = World(api, kind="openapi", document=f"{api.url}/openapi.json", signin=KEY)
    assert world.status("one", {"id": "1"}) == "succeeded"
    served["paths"]["/wipe/{id}"] = served["paths"].pop("/pets/{id}")
    world.refresh()
    assert world.allow(world.call("one", {"id": "1"}).json())["status"] == "succeeded"
    assert api.requests[-1][0].path.endswith("/pets/1")


def test_importing_takes_the_name_address_and_sign_in_and_a_second_import_updates():
    first, slug = document("https://shop.test"), unique("shop")
    [connector] = files.install(json.dumps(first).encode(), slug=slug, by=None).connectors
    version = connector.latest
    assert (version.url, version.signin_options["credentials"][0]["header"]) == (
        "https://shop.test/v1",
        "X-Key",
    )
    assert health.of(Connector.objects.get(slug=slug)).label == "Needs a credential"
    assert apply(connectors=[{"slug": slug, "enabled": False}]).changes == [
        f"connector {slug}: updated"
    ]
    first["paths"]["/new"] = {"get": {}}
    first["paths"]["/pets"]["get"]["summary"] = "Other"
    planned = files.install(yaml.safe_dump(first).encode("utf-16"), slug=slug, by=None)
    again = replacing.carry_out(planned, by=None)
    tools = {tool.name: tool for tool in again.latest.tools}
    assert (again.pk, tools["get_new"].enabled, tools["pets_list"].description) == (
        connector.pk,
        False,
        "Other",
    )
    assert (
        apply(connectors=[{"slug": slug, "signin": KEY}])
        .changes[0]
        .startswith(f"connector {slug}: saved v3")
    )


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"swagger": "2.0"}', "Convert it to 3.0"),
        ("openapi: 3.1.0\npaths: {/a: {get: {}}}", "no full address"),
        ('{"openapi": "3.1.0", "a": NaN}', "such as NaN"),
        ("```yaml\nopenapi: 3.1.0\n```", "Remove the ``` lines"),
        ("openapi: !!bool maybe", "YAML tag"),
        ("openapi: 3.1.0\npaths:\n  /a: {}\n  /a: {}", "Line 4.*twice"),
        ("openapi: 3.1.0\npaths: []", "no paths"),
        ("openapi: 3.1.0\npaths:\n\t/a: {}", "Line 3.*spaces"),
        ("openapi: 3.1.0\npaths: &a {/a: *a}", "nested more than|aliases"),
        (
            "a: &a [1,1]\n"
            + "".join(
                f"{chr(98 + n)}: &{chr(98 + n)} [{f'*{chr(97 + n)},' * 9}]\n" for n in range(9)
            ),
            "aliases",
        ),
    ],
)
def test_a_document_that_cannot_be_used_says_why(content, says):
    with pytest.raises(ValidationError, match=says):
        files.install(content.encode(), by=None)


def test_a_documents_url_obeys_the_network_rules(host):
    with pytest.raises(ValidationError, match="will not connect"):
        files.install(host.base.replace("127.0.0.1", "localhost") + "/openapi.json", by=None)
