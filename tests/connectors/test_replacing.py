"""Importing an OpenAPI document under the slug of a connector, and undoing that."""

import json
import os
import pty
import re
import subprocess

import pytest
from aiohttp import web
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.processes import STUDIO, command, environment
from tests.support.receiver import Receiver
from tests.support.signin import browser_of
from tests.support.world import World, as_person, error_of, new_person

IMPORT = "/admin/connectors/connector/import/"


def api_with(*names, url="https://other.test", **summaries):
    paths = {
        f"/{name}": {"get": {"operationId": name, "summary": summaries.get(name, "Reads.")}}
        for name in names
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Other"},
        "servers": [{"url": url}],
        "paths": paths,
    }


def shop_on(host, tmp_path):
    api = host.add(Receiver)
    (file := tmp_path / "shop.json").write_text(json.dumps(api_with("pets", "orders", "stock")))
    return World(api, kind="openapi", document=str(file))


@pytest.fixture
def shop(studio, host, tmp_path):
    return shop_on(host, tmp_path)


def upload(browser, world, document):
    file = SimpleUploadedFile("api.json", json.dumps(document).encode())
    return browser.post(IMPORT, {"file": file, "slug": world.slug}).text


def agree(browser, question):
    fields = re.findall(r'type="hidden" name="(slug|seen|copy|address)" value="([^"]*)"', question)
    return browser.post(IMPORT, dict(fields))


def tools_of(world):
    return {name.partition("__")[2] for name in world.api.tools()}


def test_the_page_says_what_would_change_and_for_whom_and_waits_for_an_answer(shop, staff):
    browser = browser_of(staff)
    question = upload(browser, shop, api_with("stock", "invoices", stock="Counts."))
    for said in (
        "Replace the document of CRM?",
        "Help desk",
        "agents lose at once: pets, orders.",
        "next deployed: stock.",
        "on before: invoices.",
        f"for https://other.test, but calls still go to {shop.server.url}.",
    ):
        assert said in question
    assert (shop.connector.latest.number, tools_of(shop)) == (1, {"pets", "orders", "stock"})

    assert "as v2. 1 of its 2 tools are on" in agree(browser, question).text
    assert error_of(shop.call("pets")) == (410, "tool_gone")
    assert "has this document already, in v2" in agree(browser, question).text  # Another tab.
    assert shop.connector.latest.number == 2


def test_an_answer_holds_only_for_what_was_shown(shop, staff):
    browser = browser_of(staff)
    question = upload(browser, shop, api_with("invoices"))
    adder = new_person(is_staff=True)
    adder.user_permissions.add(Permission.objects.get(codename="add_connector"))
    assert agree(browser_of(adder), question).status_code == 403

    shop.change(guide="Changed.")
    again = agree(browser, question).text
    assert "v2 was saved after you were asked" in again and len(tools_of(shop)) == 3
    shop.connector.delete()
    assert "Nothing was imported. The connector has been deleted." in agree(browser, again).text


def test_a_document_at_a_url_is_saved_as_it_was_shown(shop, staff, host):
    site, served = host.add(Receiver), api_with("pets", "orders")
    site.answer = lambda _: web.json_response(served)
    browser = browser_of(staff)
    question = browser.post(IMPORT, {"address": site.url, "slug": shop.slug}).text
    assert len(tools_of(shop)) == 3
    served = api_with("invoices")
    agree(browser, question)
    assert (shop.connector.latest.document, tools_of(shop)) == (site.url, {"pets", "orders"})


@pytest.mark.parametrize("redeployed", [False, True])
def test_restoring_brings_back_the_tools_of_the_old_document(shop, staff, redeployed):
    browser = browser_of(staff)
    agree(browser, upload(browser, shop, api_with("invoices")))
    shop.change(tools={"invoices": {"enabled": True}})
    if redeployed:
        shop.deploy()
    page = browser.post(shop.page.replace("change", "versions"), {"restore": 1}, follow=True)
    assert "Restored v1 as v4. To use that version, deploy Help desk again" in page.text
    if redeployed:
        assert tools_of(shop) == set()
        shop.deploy()
    assert tools_of(shop) == {"pets", "orders", "stock"}
    assert shop.status("pets") == "succeeded"
    shop.refresh()
    status = as_person(staff).get(f"staff/connectors/{shop.slug}").json()["status"]
    assert status["state"] != "Tools changed"


def import_command(world, tmp_path, document):
    (file := tmp_path / "new.json").write_text(json.dumps(document))
    return "import", str(file), "--slug", world.slug


def test_a_script_updates_a_document_but_must_mean_to_drop_most_tools(shop, tmp_path):
    done = command(*import_command(shop, tmp_path, api_with("pets", "orders")), stdin="")
    assert (done.returncode, tools_of(shop)) == (0, {"pets", "orders"})
    assert f"used by {shop.agent_slug}" in done.stderr and "at once: stock." in done.stderr

    other = import_command(shop, tmp_path, api_with("invoices"))
    refused = command(*other, stdin="")
    assert (refused.returncode, tools_of(shop)) == (1, {"pets", "orders"})
    assert "add --yes" in refused.stderr
    assert (command(*other, "--yes", stdin="").returncode, tools_of(shop)) == (0, set())


@pytest.mark.once
@pytest.mark.parametrize(("answer", "left"), [(b"n\n", 3), (b"y\n", 2)])
def test_the_command_asks_at_a_terminal(shop, tmp_path, answer, left):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    arguments = [*STUDIO, *import_command(shop, tmp_path, api_with("pets", "orders"))]
    done = subprocess.run(arguments, stdin=terminal, capture_output=True, env=environment())
    os.close(keyboard)
    os.close(terminal)
    assert b"Replace it?" in done.stderr and len(tools_of(shop)) == left
