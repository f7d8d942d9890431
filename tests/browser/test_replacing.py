import json

import pytest
from playwright.sync_api import expect

from tests.browser.test_import import upload
from tests.connectors.test_replacing import api_with, shop_on, tools_of

pytestmark = pytest.mark.once
# A box that scrolls sideways hides its right-hand part, even though the page fits.
SIDEWAYS = """() => [...document.querySelectorAll("#content *")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML.slice(0, 60))"""


def test_a_document_is_replaced_after_a_question_and_restored_on_a_phone(
    visit, look, staff, host, tmp_path
):
    shop = shop_on(host, tmp_path)
    shop.deploy(name="Helpdesk_for_our_customers_in_Europe_and_the_Middle_East")
    page = visit(shop.page, staff)
    page.get_by_role("link", name="Replace the document").click()
    upload(
        page, json.dumps(api_with("stock", "list_the_invoices_of_a_customer_" * 2, stock="New."))
    )
    expect(page.get_by_role("heading", name="Replace the document of CRM?")).to_be_in_viewport()
    look(page, "replace")
    assert len(tools_of(shop)) == 3
    page.get_by_role("button", name="Replace the document").dblclick()
    expect(page.get_by_role("heading", name="Replaced the document")).to_be_visible()
    look(page, "replaced")
    assert (shop.connector.latest.number, tools_of(shop)) == (2, {"stock"})

    page.get_by_role("link", name="Versions").click()
    expect(page.get_by_role("heading", name="From v1 to v2")).to_be_visible()
    look(page, "versions-openapi")
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate(SIDEWAYS) == []
    page.get_by_role("button", name="Restore v1").click()
    expect(page.get_by_text("Restored v1 as v3")).to_be_visible()
    assert len(tools_of(shop)) == 3
    page.get_by_label("Compare from v1").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("No setting or tool differs")).to_be_visible()
