import json
import re
from pathlib import Path

import pytest
import yaml
from rest_framework.serializers import ListField, ListSerializer, Serializer

from connectors.models import Connector, Version
from studio.accounts.models import Person
from studio.agents.models import Agent
from studio.config import applying, document
from studio.config.format import File
from tests.support.processes import apart, command
from tests.support.upstream import tool
from tests.support.world import unique

FILE = """\
people:
  - {{username: {person}, email: someone@example.com, staff: true}}
connectors:
  - slug: {slug}
    name: no
    guide: Costs $${{PRICE}} or $5.
    url: {url}
    signin:
      method: headers
      credentials:
        - {{key: token, value: "Bearer ${{TOKEN}}"}}
        - {{key: pin, header: X-Pin, value: 0123}}
    tools:
      write: {{ask: false}}
agents:
  - slug: {slug}
    owner: {person}
    connectors: [{{slug: {slug}, tools: [write]}}]
"""


@pytest.fixture
def file(server, monkeypatch):
    monkeypatch.setenv("TOKEN", "a: [secret] # token")
    return FILE.format(person=unique("person"), slug=unique("crm"), url=server.url)


def apply(text, **options):
    return applying.apply(
        document.read(text if isinstance(text, bytes) else text.encode()), **options
    )


def counts():
    return Person.objects.count(), Connector.objects.count(), Version.objects.count()


def test_a_dry_run_and_a_second_run_change_nothing(file, server):
    before = counts()
    rehearsed = apply(file, dry_run=True).changes
    assert counts() == before
    assert apply(file).changes == rehearsed and len(rehearsed) == 3
    assert apply(file).changes == []
    sent = server.requests[-1][0]
    assert (sent["Authorization"], sent["X-Pin"]) == ("Bearer a: [secret] # token", "0123")
    connector = Connector.objects.latest("created_at")
    assert (connector.name, connector.latest.guide) == ("no", "Costs ${PRICE} or $5.")
    assert apply(f"connectors: [{{slug: {connector.slug}}}]").changes == []
    assert Person.objects.latest("pk").has_perm("connectors.add_connector")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n# A comment\n{text}\n\n".encode(),
        lambda text: text.replace("{ask: false}", "{<<: {ask: No}}").encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(file, save):
    apply(file)
    assert apply(save(file)).changes == []


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (
            "    name: no",
            "    nmae: no",
            "line 5, connectors[0].nmae: Unknown key. Did you mean name?",
        ),
        (
            "    name: no",
            "    name: a\n    name: b",
            "line 6, connectors[0].name: This key appears twice",
        ),
        ("    name: no", "    name: [no", "This is not valid YAML"),
        ("    name: no", "\tname: no", "line 5: This is not valid YAML"),
        ("    name: no", "    timeout: soon", "line 5, connectors[0].timeout: A valid integer"),
        (
            "people:",
            "plans: [{slug: a}]\npeople:",
            "line 1, plans[0].max_tools: A new plan needs this",
        ),
        (
            "method: headers",
            "method: magic",
            'connectors[0].signin.method: There is no method "magic"',
        ),
        ("header: X-Pin", "header: Host", "line 12, connectors[0].signin.credentials[1].header"),
        ("${TOKEN}", "${MISSING}", "MISSING is not set"),
        ("write: {ask", "wirte: {ask", "no tool named wirte. Did you mean write?"),
        ("{ask: false}", "{asks: false}", "line 14, connectors[0].tools.write.asks"),
        ("owner: ", "owner: x", "line 17, agents[0].owner: There is no person named x"),
        ("[{slug: ", "[{slug: x", "agents[0].connectors: There is no connector named x"),
        (
            "url: http://",
            "url: http://me:pw@",
            "line 7, connectors[0].url: The URL holds a credential",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place_and_changes_nothing(file, old, new, says):
    before = counts()
    with pytest.raises(document.Invalid) as invalid:
        apply(file.replace(old, new))
    assert says in invalid.value.problems[0]
    assert "secret" not in str(invalid.value.problems) and counts() == before


@pytest.mark.parametrize("content", [b"", b"- a", b"a", b"\x80\x81", b"&a [*a]", b"[" * 100_000])
def test_what_is_no_configuration_is_refused(content):
    with pytest.raises(document.Invalid):
        apply(content)


@pytest.mark.once
def test_the_commands_round_trip_without_a_server(file, tmp_path, server):
    here, there = apart(tmp_path / "here"), apart(tmp_path / "there")
    assert command("apply", "-", stdin=file, **here).returncode == 0
    exported = command("export", **here).stdout
    assert "secret" not in exported and "0123" not in exported
    token, pin = re.findall(r"value: \$\{(\w+)\}", exported)
    secrets = {token: "Bearer a: [secret] # token", pin: "0123"}
    assert command("apply", "-", stdin=exported, **here, **secrets).stdout == "Nothing to change.\n"
    assert command("apply", "-", stdin=exported, **there, **secrets).returncode == 0
    assert command("export", **there).stdout == exported

    parsed = yaml.safe_load(exported)
    server.tools.append(tool("fresh"))
    assert "fresh: new" in command("refresh", parsed["connectors"][0]["slug"], **here).stdout
    assert command("export", **here).stdout == exported
    link = command("invite", parsed["people"][0]["username"], **here).stdout
    assert re.fullmatch(r"http://127.0.0.1:8000/invite/\S+\n", link)
    for arguments in (("key", "nobody"), ("refresh", "nothing"), ("apply", tmp_path / "absent")):
        failed = command(*arguments, **here)
        assert (failed.returncode > 0, failed.stdout, "Traceback" in failed.stderr) == (
            True,
            "",
            False,
        )


def test_the_example_in_the_manual_applies(server, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]
    server.tools += [tool("add_note", read_only=False), tool("delete_customer", read_only=False)]
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "a value that is long enough")
    report = apply(re.sub(r"https://\S+", server.url, example), dry_run=True)
    assert report.warnings == [] and report.changes[-1].endswith("created and deployed")


def test_the_migrations_match_the_models():
    from django.core.management import call_command

    call_command("makemigrations", "--check", "--dry-run")


def test_json_with_escaped_emoji_is_read():
    slug, name = unique("agent"), "Help 😀 \\ud83d\\ude00"
    apply(json.dumps({"agents": [{"slug": slug, "name": name}]}, indent="\t"))
    assert Agent.objects.get(slug=slug).name == name


def test_a_list_whose_last_item_is_commented_out_is_empty(world):
    world.rules({"then": "allow"})
    file = f"agents:\n  - slug: {world.agent_slug}\n    rules:\n    # - a\n    approvers:\n"
    applying.apply(document.read(file.encode()))
    assert (world.status("write"), world.agent.approvers.count()) == ("waiting", 0)


def test_every_list_in_the_format_is_known_to_be_one():
    def lists(serializer):
        for name, field in serializer.fields.items():
            if isinstance(field, ListField | ListSerializer):
                yield name
            if isinstance(inner := getattr(field, "child", field), Serializer):
                yield from lists(inner)

    assert set(lists(File())) - document.LISTS == {"tools"}  # Which is a list only for an agent.
