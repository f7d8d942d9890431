"""What every kind of connector promises. A new kind needs an entry in `SAMPLES`, or all fail."""

import asyncio
from dataclasses import dataclass

import pytest
from aiohttp import web
from django.contrib.auth.models import Permission
from django.test import Client

from connectors.importing import entries
from connectors.kinds import KINDS
from studio.config.document import Invalid
from tests.support.receiver import Receiver
from tests.support.upstream import text
from tests.support.world import World, error_of, new_person

TOKEN = "Zk3pQ9vX2mL7aRt8YwB1"
SIGNIN = {"method": "headers", "credentials": [{"key": "token", "value": TOKEN}]}
NOTE = {"type": "object", "properties": {"note": {"type": "string"}}}


@dataclass
class Sample:
    """A connector with one tool that writes. `act` stands for what its server does with a call."""

    world: World = None
    tool: str = ""
    arrivals: int = 0

    async def act(self, request):
        return f"Done with {request.headers['Authorization']}"

    async def arrive(self, request, wrap):
        self.arrivals += 1
        return wrap(await self.act(request))

    def call(self, note="Hello"):
        return self.world.api.call(self.tool, {"note": note})

    def allowed_call(self):
        return self.world.allow(self.call().json())


def mcp(sample, host, entry):
    server = host.add()
    server.tools = [{"name": "write", "inputSchema": NOTE}]
    server.on["tools/call"] = lambda request, _: sample.arrive(request, text)
    return World(server, **entry)


def as_response(said):
    return web.Response(text=said)


def webhook(sample, host, entry):
    receiver = host.add(Receiver)
    receiver.answer = lambda request: sample.arrive(request, as_response)
    return World(receiver, parameters=[{"name": "note"}], **entry)


def openapi(sample, host, entry):
    api, published = host.add(Receiver), host.add(Receiver)
    note = {"name": "note", "in": "query", "schema": {"type": "string"}}
    paths = {"/": {"post": {"operationId": "write", "parameters": [note]}}}
    document = {"openapi": "3.1.0", "info": {"title": "Notes", "version": "1"}, "paths": paths}
    published.answer = lambda _: web.json_response(document)
    api.answer = lambda request: sample.arrive(request, as_response)
    return World(api, document=published.url, **entry)


SAMPLES = {"mcp": mcp, "webhook": webhook, "openapi": openapi}


@pytest.fixture(params=KINDS)
def sample(request, studio, host):
    sample, entry = Sample(), {"kind": request.param, "signin": SIGNIN, "timeout": 2}
    sample.world = SAMPLES[request.param](sample, host, entry)
    [sample.tool] = sample.world.api.tools()
    return sample


def test_a_write_waits_then_arrives_once_signed_in_and_comes_back_masked(sample):
    assert error_of(sample.call(note=7)) == (400, "invalid_arguments")
    call = sample.call().json()
    assert (call["status"], sample.arrivals) == ("waiting", 0)
    assert sample.world.allow(call)["result"] == text("Done with [secret]")
    assert sample.arrivals == 1


@pytest.mark.parametrize("fault", ["hangs up", "never answers"])
def test_a_write_without_an_answer_is_unknown_and_is_not_repeated(sample, fault):
    async def act(request):
        if fault == "hangs up":
            request.transport.abort()
        await asyncio.sleep(4)

    sample.act = act
    assert (sample.allowed_call()["status"], sample.arrivals) == ("unknown", 1)


def test_its_description_applies_again_without_a_change(sample):
    described = entries.describe(sample.world.connector.latest, lambda key: TOKEN)
    del described["slug"]
    assert sample.world.change(**described).changes == []


def test_it_takes_no_key_of_another_kind(sample):
    values = {"transport": "sse", "document": "https://example.com/api.json", "wait": False}
    own = KINDS[sample.world.connector.kind].fields()
    foreign = values.keys() - own.keys()
    assert len(foreign) >= 2
    for key in foreign:
        with pytest.raises(Invalid, match=f"{key}: This is not a key of kind"):
            sample.world.change(**{key: values[key]})


def test_staff_can_open_its_page_and_its_history(sample, staff):
    browser = Client()
    browser.force_login(staff)
    assert sample.world.connector.latest.url in browser.get(sample.world.page).text
    history = browser.get(sample.world.page.replace("change", "history")).text
    assert "Created" in history and "v1 From a file" in history and TOKEN not in history
    viewer = new_person(is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_connector"))
    browser.force_login(viewer)
    history = browser.get(sample.world.page.replace("change", "history")).text
    assert "Created" in history and "From a file" not in history
