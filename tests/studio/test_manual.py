import json
from types import SimpleNamespace

import pytest
from django.conf import settings

from tests.support.world import World


@pytest.fixture(scope="module")
def manual(studio):
    return World(SimpleNamespace(url=f"{settings.STUDIO_URL}/docs/mcp"))


def test_the_manual_is_a_connector_whose_tools_only_read(manual):
    assert [tool["asks"] for tool in manual.api.tools().values()] == [False] * 3


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How do I rotate the encryption key?", "rotate-key"),
        ("verifying a webhook's signature", "webhook-signature"),
        ('"unbalanced AND (playground*', "playground"),
    ],
)
def test_a_question_finds_its_section(manual, question, answer):
    def ask(tool, **arguments):
        return manual.call(tool, arguments).json()["result"]["content"][0]["text"]

    best = json.loads(ask("search", query=question))["results"][:2]
    assert any(answer in ask("fetch", id=found["id"]).lower() for found in best)
