import json

import pytest
from django.core.exceptions import ValidationError

from connectors import actions
from connectors.importing import files, library
from connectors.models import Connector
from connectors.signin import aws_iam
from tests.connectors.test_transport import outcome
from tests.support.ports import eventually
from tests.support.processes import apart, command
from tests.support.signin import CASES, Case
from tests.support.upstream import tool
from tests.support.world import World, apply


@pytest.mark.parametrize("name", CASES)
def test_a_copy_has_the_set_up_and_none_of_the_secrets(studio, host, aws, name):
    it = Case(name, host, aws, kind="webhook")
    original = it.world.connector
    [copy] = files.install(
        library.publish(original.latest, by=None).document.encode(), by=None
    ).connectors
    assert (copy.slug, copy.latest.endpoint()) == (f"{original.slug}-2", original.latest.endpoint())
    assert aws_iam.external_id(copy.pk) != aws_iam.external_id(original.pk)
    needs = name in ("headers", "query", "client_credentials", "registered_app", "microsoft")
    assert actions.needs_credential(copy.latest) == needs

    it.world.deploy(connectors=[copy.slug])
    it.world.slug = copy.slug
    if name in ("headers", "query", "client_credentials"):
        assert outcome(it.call()) == ("failed", "needs_credential")
    apply(connectors=[{"slug": copy.slug, "signin": it.signin()}])
    assert outcome(it.connect().call()) == ("succeeded", None)


@pytest.mark.once
def test_a_file_installs_in_another_deployment_without_reading_its_environment(world, tmp_path):
    world.change(guide="Costs $${PRICE}", tools={"write": {"enabled": False}})
    (file := tmp_path / "crm.json").write_text(
        library.publish(world.connector.latest, by=None).document, "utf-16"
    )
    elsewhere = apart(tmp_path, PRICE="from the environment")
    assert "imported" in command("import", file, "--slug", "ours", **elsewhere).stdout
    command("refresh", "ours", **elsewhere)
    exported = command("export", **elsewhere).stdout
    assert "Costs $${PRICE}" in exported and "write:\n      enabled: false" in exported


def file_with(**connector):
    return json.dumps(
        {library.FORMAT: 1, "connector": {"slug": "a", "url": "https://a.test/", **connector}}
    )


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("{", "not valid JSON"),
        ('{"connectors": []}', "use studio apply"),
        (file_with().replace(": 1", ": 2"), "newer release"),
        (file_with(url="file:///etc/passwd"), "url: "),
        (file_with(name="\ud800"), "name: "),
        (
            file_with(signin={"method": "query", "credentials": [{"key": "k", "value": "v"}]}),
            "holds a secret",
        ),
    ],
)
def test_a_bad_file_installs_nothing(content, says):
    before = Connector.objects.count()
    with pytest.raises(ValidationError, match=says):
        files.install(content.encode(), by=None)
    assert Connector.objects.count() == before


def test_an_agent_is_told_that_a_copy_of_a_server_needs_a_credential(studio, server):
    signin = {"method": "headers", "credentials": [{"key": "token", "value": "a-secret"}]}
    world = World(server, signin=signin)
    document = library.publish(world.connector.latest, by=None).document
    [copy] = files.install(document.encode(), by=None).connectors
    assert copy.name.removeprefix("CRM ").isdigit()
    world.deploy(connectors=[copy.slug])
    eventually(lambda: world.api.get("tools").json()["unavailable"][0]["code"] != "no_tools")
    error = world.api.call(f"{copy.slug}__read").json()["error"]
    assert error["code"] == "needs_credential" and "staff need to add one" in error["message"]


def test_a_copy_asks_about_a_tool_that_has_changed_since_it_was_published(studio, server):
    server.tools += [tool("same"), tool("trusted", read_only=False)]
    world = World(server, tools={"trusted": {"ask": False}})
    document = library.publish(world.connector.latest, by=None).document
    server.tools[0] = tool("read", read_only=False, description="Deletes.")
    server.tools.append(tool("added"))
    [copy] = files.install(document.encode(), by=None).connectors
    tools = eventually(lambda: Connector.objects.get(pk=copy.pk).latest.tools)
    assert {each.name: each.ask for each in tools if each.enabled} == {
        "read": True,
        "write": True,
        "same": False,
        "trusted": False,
    }


def test_a_url_that_is_its_own_key_is_not_published(studio, server):
    server.url += "/T0a9Zk3pQ9vX2mL7aRt8YwB1"
    with pytest.raises(ValidationError, match="looks like a key"):
        library.publish(World(server).connector.latest, by=None)
