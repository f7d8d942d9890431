"""One connector for each sign-in method. Run as a module, this connects the benchmark's person."""

import sys
from typing import Any
from urllib.parse import parse_qs, urlsplit

PERSON = "bench"
CLIENT = {"client_id": "bench-client", "client_secret": "bench-secret"}


def methods(origin: str) -> dict[str, dict[str, Any]]:
    row = {"key": "key", "value": "bench-secret"}
    return {
        "none": {"method": "none"},
        "headers": {"method": "headers", "credentials": [row]},
        "personal-headers": {
            "method": "headers",
            "personal": True,
            "credentials": [{"key": "key"}],
        },
        "query": {"method": "query", "credentials": [row]},
        "client-credentials": {
            "method": "client_credentials",
            "token_url": f"{origin}/token",
            **CLIENT,
        },
        "aws-iam": {"method": "aws_iam", "region": "eu-west-1"},
        "oauth": {"method": "oauth", **CLIENT},
        "microsoft": {"method": "microsoft", "tenant_id": "bench", "scope": "bench", **CLIENT},
    }


def connect(slug: str) -> None:
    from connectors import discovery, signin
    from connectors.connections import actions
    from connectors.models import Connector
    from connectors.vault import store
    from studio.accounts.models import Person

    person, version = Person.objects.get(username=PERSON), Connector.objects.get(slug=slug).latest
    if not signin.personal_binding(version):
        return
    if version.signin == "headers":
        actions.save_keys(version, {"key": "bench-secret"}, by=person)
    else:  # The benchmark's provider takes any code.
        asked = parse_qs(urlsplit(actions.begin(version, by=person)).query)
        state = asked["state"][0]
        actions.finish(state, f"{asked['redirect_uri'][0]}?code=any&state={state}", by=person)
    [found] = discovery.look_now([(version, store.get(version.secret_name))], person.pk)
    discovery.record(version, found)


if __name__ == "__main__":
    from studio.runtime.startup import load_studio

    load_studio()
    connect(sys.argv[1])
