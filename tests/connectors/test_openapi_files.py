import email
import json

import pytest

from tests.support.receiver import Receiver
from tests.support.world import World, error_of

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
BINARY, BYTES = {"type": "string", "format": "binary"}, "application/octet-stream"
REFERENCE = {"$ref": "#/components/schemas/File"}
FILE = {"base64": "AP8="}


@pytest.fixture
def uploads(studio, host, tmp_path):
    """A world with one operation, whose body is given."""

    def uploads(content):
        whole = {
            "openapi": "3.1.0",
            "paths": {"/": {"post": {"operationId": "up", "requestBody": {"content": content}}}},
            "components": {"schemas": {"File": BINARY, "Form": {"properties": {"scan": BINARY}}}},
        }
        (file := tmp_path / "api.json").write_text(json.dumps(whole))
        return World(host.add(Receiver), kind="openapi", document=str(file))

    return uploads


def form(encoding=None, **fields):
    return {"schema": {"properties": fields}, "encoding": encoding or {}}


def send(world, value):
    return world.allow(world.call("up", {"body": value}).json())


def parts(world, value):
    assert send(world, value)["status"] == "succeeded"
    request, sent = world.server.requests[-1]
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in email.message_from_bytes(head + sent).get_payload()
    ]


def test_a_form_has_files_and_other_fields(uploads):
    more = {"type": "array", "items": {"contentMediaType": "text/csv"}}
    schema = {"allOf": [{"$ref": "#/components/schemas/Form"}], "properties": {"more": more}}
    value = {
        "scan": FILE | {"filename": 'a"\r\nX: 1.png'},
        "more": [{"text": "é", "content_type": "text/csv"}],
        "tags": ["a", 2],
        "meta": {"text": None},
    }
    assert parts(uploads({MULTIPART: {"schema": schema}}), value) == [
        ("scan", "a%22%0D%0AX: 1.png", "image/png", b"\0\xff"),
        ("more", "more", "text/csv", "é".encode()),
        ("tags", None, None, b"a"),
        ("tags", None, None, b"2"),
        ("meta", None, "application/json", b'{"text":null}'),
    ]


@pytest.mark.parametrize(
    "content",
    [
        {MULTIPART: form(scan={"anyOf": [BINARY, {"type": "null"}]})},
        {MULTIPART: form(scan={"type": "string", "allOf": [REFERENCE]})},
        {MULTIPART: form({"scan": {"contentType": BYTES}}, scan={})},
        {MULTIPART: {"schema": {"additionalProperties": BINARY}}},
        {FORM: form(scan=BINARY), MULTIPART: form(scan=BINARY)},
    ],
)
def test_each_way_of_declaring_a_file(uploads, content):
    assert parts(uploads(content), {"scan": FILE}) == [("scan", "scan", BYTES, b"\0\xff")]


def test_a_forms_encoding_is_followed(uploads):
    encoding = {
        "scan": {"contentType": "image/png"},
        "xml": {"contentType": "application/xml"},
        "ids": {"explode": False},
    }
    either = {"oneOf": [BINARY, {"type": "string"}]}
    world = uploads({MULTIPART: form(encoding, scan=either, xml={"type": "string"})})
    assert parts(world, {"scan": FILE, "xml": "<a/>", "ids": [1, 2]}) == [
        ("scan", "scan", "image/png", b"\0\xff"),
        ("xml", None, "application/xml", b"<a/>"),
        ("ids", None, None, b"1,2"),
    ]
    assert parts(world, {"scan": "an-id"}) == [("scan", None, None, b"an-id")]


@pytest.mark.parametrize(
    ("offered", "chosen", "sent"),
    [
        (["image/png"], None, "image/png"),
        (["*/*"], None, BYTES),
        (["image/*"], "image/svg+xml", "image/svg+xml"),
        (["image/png", "image/x-icon"], "image/x-icon", "image/x-icon"),
    ],
)
def test_a_whole_body_is_a_file_of_an_offered_type(uploads, offered, chosen, sent):
    world = uploads({kind: {"schema": REFERENCE} for kind in offered})
    send(world, FILE | ({"content_type": chosen} if chosen else {}))
    [(request, content)] = world.server.requests
    assert (request.content_type, content) == (sent, b"\0\xff")
    for wrong in (FILE, FILE | {"content_type": "text/html"}) if chosen else ():
        assert error_of(world.call("up", {"body": wrong}))[1] == "invalid_arguments"


def test_a_broken_file_is_not_sent(uploads):
    world = uploads({MULTIPART: form(scan=BINARY)})
    for wrong in ("x", {"filename": "a.pdf"}, {"base64": "é!"}):  # Nobody is asked about these.
        assert error_of(world.call("up", {"body": {"scan": wrong}}))[1] == "invalid_arguments"
    for wrong in (
        {"base64": "A"},
        {"text": "", "content_type": "a/b\r\nX: 1"},
        FILE | {"text": ""},
    ):
        assert send(world, {"scan": wrong})["error"]["code"] == "invalid_arguments"
    assert world.server.requests == []
