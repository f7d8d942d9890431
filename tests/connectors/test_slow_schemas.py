import pytest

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
        ({"patternProperties": {BACKTRACKS: {}}}, {NEARLY: 1}),
        ({"additionalProperties": False, "patternProperties": {BACKTRACKS: {}}}, {NEARLY: 1}),
        ({"$defs": DOUBLING, "$ref": "#/$defs/d0"}, {}),
        ({"$defs": DOUBLING, "allOf": [{"$schema": DRAFT, "$ref": "#/$defs/d0"}]}, {}),
    ],
)
def test_a_check_that_would_never_end_is_refused(studio, server, schema, arguments):
    assert "too long to check" in call(server, schema, arguments)["error"]["message"]
    assert server.calls == []


def test_a_pattern_that_would_fill_the_memory_is_left_to_the_server(studio, server):
    schema = {"properties": {"a": {"pattern": "((a{300}){300}){300}"}}}
    assert call(server, schema, {"a": "a"})["status"] == "succeeded"


@pytest.mark.parametrize(("more", "status"), [([], "succeeded"), ([{"n": 7}], "refused")])
def test_many_objects_are_checked_for_repeats(studio, server, more, status):
    schema = {"properties": {"a": {"uniqueItems": True, "items": {"type": "object"}}}}
    assert call(server, schema, {"a": [{"n": n} for n in range(50_000)] + more})["status"] == status
