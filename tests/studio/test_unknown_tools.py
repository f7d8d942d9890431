"""What an agent is told when it names a tool that it does not have."""

from studio.calls.models import Call
from tests.support.mcp import Mcp
from tests.support.upstream import tool
from tests.support.world import World, apply, error_of, unique


def refusal(world, name):
    answer = world.api.call(name)
    assert error_of(answer) == (404, "unknown_tool")
    return answer.json()["error"]["message"]


def test_a_connector_without_tools_is_blamed_only_for_its_own_names(world, host):
    (empty := host.add()).tools = []
    slugs = [unique(prefix) for prefix in ("a", "m", "z")]
    apply(connectors=[{"slug": slug, "name": slug, "url": empty.url} for slug in slugs])
    world.deploy(connectors=[world.slug, *slugs])
    for slug in slugs:
        assert refusal(world, f"{slug}__read").startswith(f"{slug}: Its tools are not known yet.")
    assert "has no tool named" in refusal(world, world.name("nothing"))


def test_a_suggestion_is_from_the_same_connector_or_has_the_same_bare_name(studio, server):
    server.tools.append(tool(bare := "list_the_unpaid_invoices"))
    world = World(server)
    assert f"Did you mean {world.name(bare)}?" in refusal(world, bare)
    assert f"Did you mean {world.name('read')}?" in refusal(world, world.name("raed"))
    for other_connector in (f"a{world.slug}", f"z{world.slug}"):
        assert "Did you mean" not in refusal(world, f"{other_connector}__read")


def test_a_very_long_name_is_not_stored_or_repeated_whole(world):
    answer = Mcp(world.api).post("tools/call", {"name": "x" * 5000}).json()
    call = Call.objects.get(agent=world.agent)
    for text in (answer["error"]["message"], call.name, call.tool):
        assert "x" * 50 in text and len(text) < 250
