"""An imported entry may give some of its secrets, and have a placeholder for the others."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from connectors.models import Connector
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.world import apply, as_person, unique


def imported(staff, name, **server):
    file = SimpleUploadedFile("mcp.json", json.dumps({"mcpServers": {name: server}}).encode())
    return browser_of(staff).post("/admin/connectors/connector/import/", {"file": file}).text


@pytest.mark.parametrize(
    ("query", "more"),
    [
        ("", {"headers": {"Authorization": "Bearer ${TOKEN}", "X-Api-Key": "canary-literal"}}),
        ("", {"headers": {"Authorization": "Bearer ${TOKEN}", "X-Region": "eu"}}),
        ("?token=${TOKEN}&api_key=canary-literal", {}),
        ("", {"oauth": {"clientId": "our-app", "clientSecret": "${SECRET}"}}),
        ("", {"oauth": {"clientId": "${ID}", "clientSecret": "canary-literal"}}),
    ],
)
def test_it_needs_a_credential_while_any_value_is_missing(staff, server, studio, query, more):
    slug = unique("crm")
    assert "It needs a credential." in imported(staff, slug, url=server.url + query, **more)
    page = f"/admin/connectors/connector/{Connector.objects.get(slug=slug).pk}/change/"
    assert "Needs a credential." in browser_of(staff).get(page).text
    listed = browser_of(staff).get("/admin/connectors/connector/", {"q": slug})
    assert "Needs a credential" in listed.text
    status = as_person(staff).get(f"staff/connectors/{slug}").json()["status"]
    assert status["state"] == "Needs a credential"


def test_only_the_missing_value_has_to_be_entered(staff, server, studio):
    headers = {"Authorization": "Bearer ${TOKEN}", "X-Api-Key": "canary-literal"}
    imported(staff, slug := unique("crm"), url=server.url, headers=headers)
    rows = [{"key": name, "header": name} for name in headers]
    rows[0]["value"] = "Bearer canary-token"
    apply(connectors=[{"slug": slug, "signin": {"credentials": rows}}])
    sent = eventually(lambda: server.received("tools/list"))[0][0]
    assert (sent["Authorization"], sent["X-Api-Key"]) == ("Bearer canary-token", "canary-literal")
