"""The official conformance suite. docs/mcp.md lists the scenarios that are left out, and why."""

import json
import subprocess
import sys

import pytest

from tests.conftest import OUTSIDE
from tests.support.conformance import Doorway, Fixtures
from tests.support.processes import environment
from tests.support.world import World

pytestmark = [pytest.mark.once, pytest.mark.outside]
SUITE = OUTSIDE / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
OLD, NEW = "2025-11-25", "2026-07-28"
CALLS = [
    "simple-text",
    "image",
    "audio",
    "embedded-resource",
    "mixed-content",
    "error",
    "with-progress",
]
BOTH = [
    *(
        "tools-list",
        "json-schema-2020-12",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ),
    *(f"tools-call-{kind}" for kind in CALLS),
]
SERVER = {
    OLD: ["server-initialize", "server-session-lifecycle", "ping", *BOTH],
    NEW: [
        *(
            "server-stateless",
            "http-header-validation",
            "http-custom-header-server-validation",
            *BOTH,
        ),
        *(
            "caching",
            "tasks-capability-negotiation",
            "tasks-wire-fields",
            "tasks-lifecycle",
            "tasks-request-headers",
        ),
    ],
}
CLIENT = {
    OLD: ["initialize", "tools_call", "sse-retry", "json-schema-2020-12-preservation"],
    NEW: [
        *("tools_call", "request-metadata", "http-standard-headers", "http-custom-headers"),
        *(
            "http-invalid-tool-headers",
            "json-schema-ref-no-deref",
            "json-schema-2020-12-preservation",
        ),
    ],
}
# Single checks, in scenarios that otherwise apply.
NOT_APPLICABLE = {
    # Studio offers tools only.
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    # No tool of Studio's needs a capability of the client, or ends a task with a protocol error.
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2663-tasks-get-status-failed",
}


def each(scenarios):
    pairs = [(revision, name) for revision, names in scenarios.items() for name in names]
    return pytest.mark.parametrize(("revision", "scenario"), pairs)


def failed_checks(node, folder, *arguments):
    done = subprocess.run(
        [*node, SUITE, *arguments, "-o", folder], env=environment(), capture_output=True, text=True
    )
    checks = [
        check for path in folder.rglob("checks.json") for check in json.loads(path.read_text())
    ]
    assert "SUCCESS" in {check["status"] for check in checks}, done.stdout + done.stderr
    return {c["id"]: c.get("errorMessage") for c in checks if c["status"] == "FAILURE"}


@pytest.fixture(scope="module")
def doorway(studio, host):
    return host.add(Doorway, world=World(host.add(Fixtures)))


@each(SERVER)
def test_our_endpoint(node, doorway, tmp_path, revision, scenario):
    arguments = [
        "--url",
        doorway.url,
        "--scenario",
        scenario,
        "--spec-version",
        revision,
        "--force",
    ]
    failed = failed_checks(node, tmp_path, "server", *arguments)
    assert {check: why for check, why in failed.items() if check not in NOT_APPLICABLE} == {}


@each(CLIENT)
def test_our_client(node, tmp_path, revision, scenario):
    client = f"{sys.executable} {OUTSIDE / 'conformance_client.py'}"
    arguments = ["--command", client, "--scenario", scenario, "--spec-version", revision]
    assert failed_checks(node, tmp_path, "client", *arguments) == {}
