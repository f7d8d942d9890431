import pytest

from tests.support.mcp import Mcp, text_of
from tests.support.upstream import tool
from tests.support.world import World, error_of

SEARCH, CALL = "studio__search_tools", "studio__call_tool"


@pytest.fixture
def world(studio, server):
    server.tools += [
        tool("listInvoices", description="Unpaid bills of a customer."),
        tool("void_invoice", read_only=False),
        *(tool(f"other_{n}", description="About customers.") for n in range(20)),
    ]
    return World(
        server,
        agent={"search_tools": True},
        guide="Be brief.",
        tools={"void_invoice": {"enabled": False}},
    )


def found(world, query, **more):
    answer = Mcp(world.api).call(SEARCH, {"query": query, **more})["structuredContent"]
    return [tool["name"].partition("__")[2] for tool in answer["tools"]]


def test_only_two_tools_are_listed_and_the_search_finds_those_it_may_use(world):
    for listed in (Mcp(world.api).result("tools/list"), world.api.get("tools").json()):
        assert [tool["name"] for tool in listed["tools"]] == [SEARCH, CALL]
    assert found(world, "invoice") == ["listInvoices"]
    assert found(world, "a customer's unpaid bill")[0] == "listInvoices"
    assert len(found(world, "customers", limit=9)) == 9
    assert found(world, world.name("other_7"))[0] == "other_7"
    assert found(world, '" OR * NEAR( \0 \ud800') == []
    assert "Be brief." in text_of(Mcp(world.api).call(SEARCH, {"query": "invoice"}))
    world.change(tools={"listInvoices": {"enabled": False}})
    assert found(world, "invoice") == []


def test_the_call_tool_goes_through_the_same_gate(world):
    def through(tool, **arguments):
        return world.api.call(CALL, {"name": world.name(tool), "arguments": arguments})

    world.rules({"tool": "read", "when": "args.n > 1", "then": "deny"})
    assert through("read", n=1).json()["tool"] == world.name("read")
    assert error_of(through("read", n=2)) == (403, "denied_by_rule")
    assert error_of(through("void_invoice")) == (403, "tool_disabled")
    assert error_of(world.api.call(CALL, {"name": 1})) == (400, "invalid_arguments")
    call = through("write", a=1).json()
    assert world.decider.get("approvals").json()["results"][0]["arguments"] == {"a": 1}
    world.allow(call)
    waiting = {"name": "studio__wait_for_call", "arguments": {"id": call["id"]}}
    assert text_of(Mcp(world.api).call(CALL, waiting)) == "write ran"
    assert [(c["name"], c["arguments"]) for c in world.server.calls] == [
        ("read", {"n": 1}),
        ("write", {"a": 1}),
    ]
