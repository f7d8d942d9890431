import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pyotp
import pytest
from django.conf import settings
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from studio.accounts.models import Person
from tests.conftest import OUTSIDE
from tests.support.ports import EXEMPT
from tests.support.processes import Process
from tests.support.world import new_person, unique

pytestmark = pytest.mark.once


@pytest.fixture
def provider(node):
    with Process(OUTSIDE / "provider.js", program=node, PORT=EXEMPT["oidc"]).wait_for("listening"):
        yield


def sign_in_at_provider(page, login):
    page.get_by_placeholder("Enter any login").fill(login)
    page.get_by_placeholder("and password").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


def test_single_sign_on_with_groups_and_a_second_factor(provider, visit, look):
    name, page = unique("ana"), visit("/admin/")
    look(page, "login-sso")
    page.get_by_role("link", name="Continue with single sign-on").click()
    sign_in_at_provider(page, f"{name}+it+other")
    expect(page.get_by_role("heading", name="Needs attention")).to_be_visible()
    person = Person.objects.get(username=name)
    assert ([g.name for g in person.groups.all()], person.email) == (
        ["Connector editors"],
        f"{name}@example.com",
    )

    page.goto("/account/")
    page.get_by_role("link", name="Add a second factor").click()
    page.get_by_label("Code", exact=True).fill(pyotp.TOTP(page.locator("pre").inner_text()).now())
    look(page, "second-factor")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("Keep these recovery codes")).to_be_visible()
    recovery = page.locator("pre").inner_text().split()
    look(page, "recovery")

    page = visit("/login/sso/?next=/admin/")
    sign_in_at_provider(page, f"{name}+it+other")
    page.get_by_label("Code").fill(recovery[0])
    look(page, "code")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading", name="Needs attention")).to_be_visible()

    page = visit("/login/sso/callback/?code=made-up&state=made-up")
    expect(page.get_by_text("Single sign-on did not succeed")).to_be_visible()

    page = visit("/account/", known := new_person())
    page.get_by_role("button", name="Link").click()
    sign_in_at_provider(page, unique("other-name"))
    expect(page.get_by_text("You sign in with single sign-on")).to_be_visible()
    assert known.identities.count() == 1


def test_the_official_client_signs_a_person_in(world, visit, look):
    person, opened = new_person(password="the right phrase"), queue.Queue()
    world.deploy(users=[person.username])

    async def open_url(url):
        opened.put(url)

    async def use():
        async with httpx2.AsyncClient(auth=BrowserAuth("Desk <b>", open_url=open_url)) as http:
            transport = streamable_http_client(f"{settings.STUDIO_URL}/mcp", http_client=http)
            async with Client(transport) as client:
                return await client.call_tool(world.name("read"), {})

    with ThreadPoolExecutor(1) as pool:
        using = pool.submit(asyncio.run, asyncio.wait_for(use(), 60))
        page = visit(opened.get(timeout=30))
        page.get_by_label("Username").fill(person.username)
        page.get_by_label("Password").fill("the right phrase")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading")).to_have_text("Connect Desk <b>?")
        expect(page.get_by_label("Help desk")).to_be_checked()
        look(page, "consent")
        page.get_by_role("button", name="Connect").click()
        assert using.result().content[0].text == "read ran"
    page = visit("/account/", person)
    expect(page.get_by_text("Desk <b> as Help desk")).to_be_visible()
    look(page, "account")
