import re

from hypothesis import given
from hypothesis import strategies as st

from connectors.tools import Tool
from tests.support.upstream import tool
from tests.support.world import World, error_of

VALID_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def test_pages_are_followed_and_a_repeating_cursor_ends_them(studio, any_server):
    pages = {None: ("a", "1"), "1": ("b", "2"), "2": ("a", "1")}

    def page(_, message):
        name, cursor = pages[message.get("params", {}).get("cursor")]
        return {"tools": [tool(name)], "nextCursor": cursor}

    any_server.on["tools/list"] = page
    world = World(any_server)
    assert list(world.api.tools()) == [world.name("a"), world.name("b")]


def test_awkward_names_get_distinct_valid_ones_that_stay(studio, server):
    names = ["a.b", "a_b", "a b", "日本", "中国", "x" * 80 + "1", "x" * 80 + "2", "a\nb"]
    server.tools = [tool(name, description=name) for name in names]
    world = World(server)
    listed = {entry["description"]: public for public, entry in world.api.tools().items()}
    assert list(listed) == names
    for name, public in listed.items():
        assert VALID_NAME.fullmatch(public)
        assert world.api.call(public).json()["result"]["content"][0]["text"] == f"{name} ran"
    del server.tools[:2]
    world.change()
    world.deploy()
    assert list(world.api.tools()) == list(listed.values())[2:]


@given(st.sets(st.text(min_size=1, max_size=100), max_size=20))
def test_any_names_stay_distinct(names):
    public = {Tool(tool(name), True, True).public_name("s" * 40) for name in names}
    assert len(public) == len(names)
    assert all(map(VALID_NAME.fullmatch, public))


def test_a_bad_tool_is_skipped_with_its_reason(studio, any_server):
    any_server.tools = [
        {"name": "bare"},
        7,
        tool("good"),
        tool("list", schema={"type": "array"}),
        tool("\0"),
    ]
    world = World(any_server)
    assert list(world.api.tools()) == [world.name("good")]
    assert len(world.report.warnings) == 4
    assert "bare: its input schema does not describe an object" in world.report.warnings[0]


def test_schemas_pass_unchanged_and_a_remote_ref_is_never_fetched(studio, server, host):
    remote = host.add()
    schemas = {
        "defs": {
            "type": "object",
            "properties": {"n": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}], "default": 3}},
            "$defs": {"n": {"type": "integer", "maximum": 5}},
        },
        "draft4": {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "properties": {"n": {"maximum": 9, "exclusiveMaximum": True}},
        },
        "unmarked": {"properties": {"n": {"maximum": 9, "exclusiveMinimum": True, "minimum": 0}}},
        "remote": {"type": "object", "properties": {"n": {"$ref": remote.url}}},
        "ecma": {"type": "object", "properties": {"s": {"pattern": r"^\p{L}+$"}}},
    }
    server.tools = [tool(name, schema=schema) for name, schema in schemas.items()]
    world = World(server)
    assert [entry["input_schema"] for entry in world.api.tools().values()] == list(schemas.values())
    for name in schemas:
        assert world.call(name, {"n": 4, "s": "é"}).json()["status"] == "succeeded"
    for name in ("defs", "draft4", "unmarked"):
        assert error_of(world.call(name, {"n": 10})) == (400, "invalid_arguments")
    assert world.call("defs").json()["result"]["structuredContent"] == {}
    assert remote.requests == []


def test_too_many_tools_are_refused(studio, server):
    server.tools = [tool(f"t{number}") for number in range(5001)]
    assert "over 5,000 tools" in World(server).report.warnings[0]
