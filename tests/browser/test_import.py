import json

import pytest
from playwright.sync_api import expect

from tests.connectors.test_openapi import document
from tests.support.world import unique

pytestmark = pytest.mark.once


def upload(page, content):
    page.get_by_label("File").set_input_files(
        {"name": "a.json", "mimeType": "text/plain", "buffer": content.encode()}
    )
    page.get_by_role("button", name="Import").click()


def test_an_mcp_json_and_an_openapi_document_are_imported(visit, look, staff, server):
    page = visit("/admin/connectors/connector/", staff)
    page.get_by_role("link", name="Import mcp.json or OpenAPI").click()
    upload(page, "{\n oops")
    expect(page.get_by_text("Nothing was imported. Line 2")).to_be_visible()
    servers = {unique("CRM"): {"url": server.url}, "<b>files</b>": {"command": "npx"}}
    upload(page, json.dumps({"mcpServers": servers}))
    expect(page.get_by_text("Skipped <b>files</b>: It is a local (stdio) program")).to_be_visible()
    look(page, "imported")

    shop = document("https://shop.test")
    shop["paths"] |= {f"/shelf/{n}": {"get": {}} for n in range(20)}
    upload(page, json.dumps(shop))
    page.get_by_role("link", name="Pet shop").click()
    expect(page.get_by_text("Skipped POST /photo: its body is application/xml")).to_be_visible()
    page.locator("[name=headers_value]").fill("the-key")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("Read the document. Found 25 tools")).to_be_visible()
    page.get_by_label("Find a tool").fill("list pets")
    expect(page.locator(".tools tbody tr:visible")).to_have_count(1)
    page.get_by_label("Ask before running pets_list").check()
    look(page, "openapi")
    page.get_by_role("button", name="Save tool settings (v2)").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    expect(page.get_by_label("Ask before running pets_list")).to_be_checked()
    expect(page.get_by_label("Agents may use get_shelf_19")).to_be_checked()
