"""What a Library copy or an imported connector is called, and what it tells its agents."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from connectors.importing import files, library
from connectors.models import Connector
from tests.connectors.test_replacing import IMPORT, api_with
from tests.support.ports import eventually
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.signin import browser_of
from tests.support.upstream import tool
from tests.support.world import World, unique

INSTALL = "/admin/connectors/libraryentry/install/"


def copy_of(world, staff):
    entry = library.publish(world.connector.latest, by=None)
    page = browser_of(staff).post(INSTALL, {"entry": entry.pk})
    return Connector.objects.get(pk=page.url.split("/")[-3])


def test_a_copys_guide_names_the_tools_that_its_agent_has(studio, server, staff):
    server.tools += [tool("with.a.dot"), tool("long" * 20)]
    world = World(server)

    def guide(names, slug):
        lines = [f"- {name}: Use `{name}`." for name in names]
        return "\n".join([*lines, f"Any of {slug}__* will do, unlike my-{world.slug}__read."])

    world.change(guide=guide(world.api.tools(), world.slug))
    copy = copy_of(world, staff)
    world.deploy(connectors=[copy.slug])
    names = eventually(world.api.tools)
    assert len(names) == 4
    [told] = world.api.get("tools").json()["guides"]
    assert told["guide"] == guide(names, copy.slug)


def test_a_webhooks_copy_is_named_in_its_guide_and_keeps_its_switch(studio, host, staff):
    world = WebhookWorld(host.add(Receiver))
    world.change(guide=f"Try {world.slug} last.", tools={world.slug: {"enabled": False}})
    copy = copy_of(world, staff)
    assert (copy.latest.guide, copy.latest.enabled_tools) == (f"Try {copy.slug} last.", [])


def test_a_slug_that_is_an_ordinary_word_is_renamed_only_where_it_names_the_tool(host):
    guide = "Call {0} to open a ticket. The {0} tool and `{0}` are one.\n- {0}: One ticket each."
    entry = {"slug": "ticket", "kind": "webhook", "url": host.add(Receiver).url}
    file = json.dumps({library.FORMAT: 1, "connector": entry | {"guide": guide.format("ticket")}})
    [copy] = files.install(file.encode(), slug=unique("desk"), by=None).connectors
    assert copy.latest.guide == guide.format(copy.slug)


@pytest.mark.parametrize("name", ["1Password", "顧客管理", "Studio"])
def test_any_name_gets_a_slug_however_often_it_is_imported(studio, host, staff, name):
    def files_named():
        yield {"mcpServers": {name: {"url": host.add().url}}}
        yield api_with("pets", url=host.add(Receiver).url) | {"info": {"title": name}}
        yield {library.FORMAT: 1, "connector": {"name": name, "url": host.add().url}}

    for content in (*files_named(), *files_named()):
        file = SimpleUploadedFile("a.json", json.dumps(content).encode())
        page = browser_of(staff).post(IMPORT, {"file": file})
        assert "Imported 1 connector" in page.text and name in page.text


def test_installing_what_was_removed_in_another_tab_says_so(world, staff):
    entry = library.publish(world.connector.latest, by=None)
    form = {"entry": entry.pk}
    entry.delete()
    page = browser_of(staff).post(INSTALL, form, follow=True)
    assert "Nothing was installed. It has been removed from the Library." in page.text
