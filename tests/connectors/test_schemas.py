import json

import pytest

from connectors.tools.schemas import Schema
from tests.support.upstream import tool
from tests.support.world import World

BACKTRACKS, NEARLY = "^(a|aa)+$", "a" * 90 + "!"
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)} | {
    "d50": {}
}
DRAFT = "https://json-schema.org/draft/2020-12/schema"


def call(server, schema, arguments):
    server.tools = [tool("check", schema={"type": "object", **schema})]
    return World(server).call("check", arguments).json()


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"properties": {"a": {"pattern": BACKTRACKS}}}, {"a": NEARLY}),
        ({"properties": {"a": {"pattern": "((a{900}){900}){900}"}}}, {"a": "a"}),
    ],
)
def test_a_check_that_would_never_end_is_refused(studio, server, schema, arguments):
    assert "too long to check" in call(server, schema, arguments)["error"]["message"]
    assert server.calls == []


@pytest.mark.parametrize("more", [{}, {"$schema": DRAFT}])
def test_references_that_multiply_do_not_keep_a_misfit_from_being_refused(studio, server, more):
    schema = {"$defs": DOUBLING, "allOf": [{"$ref": "#/$defs/d0", **more}, {"required": ["a"]}]}
    assert call(server, schema, {})["error"]["code"] == "invalid_arguments"


@pytest.mark.parametrize(
    ("rule", "fits", "misfit", "said"),
    [
        ({"pattern": r"^\w+$"}, "Zoë", "Z oë", "a: "),
        ({"pattern": "(((", "type": "string"}, "x", 1, "string"),
        ({"pattern": r"^\p{Lu}"}, "É", "é", "does not match"),
        ({"multipleOf": 0.01}, 19.99, 19.999, "multiple"),
        ({"maximum": 2**70}, 2**70, 2**70 + 1, "maximum"),
        ({"maxLength": 1}, "\ud800", "\ud800x", "longer"),
        ({"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 3}]}, 3, 1, "minimum of 3"),
        ({"anyOf": [{"type": "null"}, {"type": "integer"}]}, None, "x", "anyOf"),
        ({"$ref": "#/$defs/Page[Item]"}, "x", 1, "string"),
        ({"$ref": "https://schemas.invalid/a", "type": "string"}, "x", 1, "string"),
        ({"$ref": "#/$defs/Missing", "type": "string"}, "x", 1, "string"),
        ({"$ref": "other.json#/X", "type": "string"}, "x", 1, "string"),
        ({"patternProperties": {"(((": {}}, "required": ["b"]}, {"b": 1}, {}, "required"),
        (
            {"patternProperties": {r"^\w[\w-]{1,255}$": {"type": "null"}}},
            {"é é": 1},
            {"é-é": 1},
            "null",
        ),
        ({"items": [{"type": "string", "contentEncoding": "base64"}]}, ["x!"], [1], "a.0: "),
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1, "minimum"),
        ({"format": "email", "type": "string"}, "x", 1, "string"),
        ({"enum": ["[secret]", "issues"], "type": "string"}, "pull_requests", 1, "string"),
        ({"patternProperties": {BACKTRACKS: {"type": "null"}}}, {NEARLY: 1}, {"aa": 1}, "null"),
    ],
)
def test_schemas_as_servers_write_them(rule, fits, misfit, said):
    schema = Schema({"properties": {"a": rule}, "$defs": {"Page[Item]": {"type": "string"}}})
    assert schema.objection(json.dumps({"a": fits})) is None
    assert said in schema.objection(json.dumps({"a": misfit}))


def test_a_number_past_every_float_is_still_checked():
    assert "maximum" in Schema({"properties": {"a": {"maximum": 5}}}).objection('{"a": 1e999}')


@pytest.mark.parametrize(("more", "status"), [([], "succeeded"), ([{"n": 7}], "refused")])
def test_many_objects_are_checked_for_repeats(studio, server, more, status):
    schema = {"properties": {"a": {"uniqueItems": True, "items": {"type": "object"}}}}
    assert call(server, schema, {"a": [{"n": n} for n in range(50_000)] + more})["status"] == status
