import json
import re

import httpx
import pytest
from django.conf import settings
from django.test import Client

from tests.support.mcp import text_of
from tests.support.upstream import text
from tests.support.world import World, as_person, error_of, new_person

ROWS = "".join(f'row {number}: "é"\n' for number in range(5000)) + "Needle \0\ud800"
IMAGE = {"type": "image", "mimeType": "image/png", "data": "A" * 40_000}


def large_call(world, result=None, api=None):
    world.server.on["tools/call"] = lambda *_: result or text(ROWS)
    return (api or world.api).call(world.name("read")).json()


def test_the_limit_counts_characters_and_not_images(world):
    fits = {"content": [{"type": "text", "text": "é" * 24_000}, IMAGE]}
    assert large_call(world, fits)["result"] == fits
    fits["content"][0]["text"] += "é"
    cut = large_call(world, fits)
    assert (text_of(cut["result"]), cut["result"]["content"][2]) == ("é" * 4000, IMAGE)
    assert large_call(world, {"structuredContent": {"rows": ROWS}})["file"]
    assert large_call(world, text("Short", _meta={"rows": ROWS}))["file"]
    assert large_call(world, text(ROWS, isError=True))["result"]["isError"] is True


def test_a_large_result_is_kept_whole_and_downloads_by_range(studio, any_server):
    world = World(any_server)
    call = large_call(world)
    file = call["file"]
    assert text_of(call["result"]) == ROWS[:4000]
    assert file["path"].startswith("_tool_output/mcp/")
    assert world.api.get(f"runs/{call['run']}/files").json() == {
        "results": [file],
        "next": None,
        "previous": None,
    }
    whole = world.api.get(file["url"]).content
    assert (json.loads(whole), len(whole)) == (text(ROWS), file["size"])

    for asked, status, part in [
        ("bytes=0-9", 206, whole[:10]),
        ("bytes=100-", 206, whole[100:]),
        ("bytes=-5", 206, whole[-5:]),
        ("bytes=5-99999999", 206, whole[5:]),
        ("bytes=9-1", 200, whole),
        ("bytes=0-1,4-5", 200, whole),
        (f"bytes={len(whole)}-", 416, b""),
    ]:
        answer = world.api.get(file["url"], headers={"Range": asked})
        assert (answer.status_code, answer.content) == (status, part)
    assert answer.headers["Content-Range"] == f"bytes */{len(whole)}"


def test_a_result_of_many_megabytes_arrives(studio, any_server):
    world, result = World(any_server), text("0123456789" * 2**21)
    assert world.api.get(large_call(world, result)["file"]["url"]).json() == result


def test_the_built_in_tool_reads_on_and_searches(world):
    note = large_call(world)["result"]["content"][1]["text"]
    path = re.search(r"_tool_output/\S+\.json", note)[0]

    def read(**arguments):
        return world.api.call("studio__read_file", {"path": path, **arguments}).json()["result"]

    seen = ROWS[:4000]
    while len(seen) < len(ROWS):
        seen += text_of(read(offset=len(seen), length=10**9))
    assert seen == ROWS
    assert text_of(read(search="needle")).startswith(f"At offset {ROWS.index('Needle')}:")
    assert "Search again with offset" in text_of(read(search="row"))
    assert text_of(read(search="(.*)")) == "No match."
    assert error_of(world.api.call("studio__read_file", {"path": path, "offset": -1})) == (
        400,
        "invalid_arguments",
    )
    assert (
        world.api.call("studio__read_file", {"path": "../../secret.key"}).json()["error"]["code"]
        == "not_found"
    )


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse")
def test_only_the_agent_its_person_and_permitted_staff_read_a_file(world, host, staff):
    person = new_person()
    call = large_call(world, api=(mine := world.new_key(person=person)))
    url, page = call["file"]["url"], f"/files/{call['id']}/"
    for api in (mine, as_person(person), as_person(staff)):
        assert api.get(url).status_code == 200
    for api in (world.api, world.new_key(person=new_person()), World(host.add()).api):
        assert (
            error_of(api.get(url))
            == error_of(api.get(f"runs/{call['run']}/files"))
            == (404, "not_found")
        )
        read = api.call("studio__read_file", {"path": call["file"]["path"]})
        assert read.json()["error"]["code"] == "not_found"
    assert error_of(world.decider.get(url)) == (404, "not_found")
    assert httpx.get(url).status_code == 401
    assert httpx.get(settings.STUDIO_URL + page).status_code == 302
    browser = Client()
    for visitor, status in ((person, 200), (world.approver, 404), (new_person(is_staff=True), 404)):
        browser.force_login(visitor)
        assert browser.get(page).status_code == status
