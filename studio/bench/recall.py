"""How often tool search finds the right tool in GitHub's OpenAPI document, given as a file.

The queries and their answers are model-labelled, and were written before any was tried.
"""

import json
import sys
from pathlib import Path

import click
import httpx2

from studio.bench import stage


def main(document: str) -> None:
    lines = Path(__file__).with_name("github_queries.tsv").read_text().splitlines()
    with stage.build(pin=False) as it:
        for name in ("DATABASE_URL", "REDIS_URL"):
            it.environment.pop(name, None)
        it.environment["STUDIO_MAX_ENABLED_TOOLS"] = "5000"
        it.run("studio", "import", document, "--slug", "gh")
        agent = {"connectors": ["gh"], "rate_limit": 0}
        it.apply(agents=[agent | {"slug": "all"}, agent | {"slug": "few", "search_tools": True}])
        keys = {
            slug: {"Authorization": f"Bearer {it.run('studio', 'key', slug)}"}
            for slug in ("all", "few")
        }
        with it.studio(), httpx2.Client(base_url=f"{it.url}/api/v1/", trust_env=False) as api:
            for headers in keys.values():
                listing = api.get("tools", headers=headers)
                count = len(listing.json()["tools"])
                click.echo(f"{count:,} tools listed in {len(listing.content):,} bytes")
            ranks, size = [], 0
            for operation, query in (line.split("\t") for line in lines):
                call = {"tool": "studio__search_tools", "arguments": {"query": query}}
                found = api.post("calls", json=call, headers=keys["few"]).json()["result"][
                    "content"
                ][0]["text"]
                names = [tool["name"] for tool in json.loads(found)["tools"]]
                wanted = f"gh__{operation.replace('/', '_')}"
                ranks.append(names.index(wanted) + 1 if wanted in names else 0)
                size += len(found)
    click.echo(
        f"Of {len(ranks)} queries: {ranks.count(1)} first, {sum(map(bool, ranks))} in the top 5"
    )
    click.echo(f"An answer has {size // len(ranks):,} bytes on average")


if __name__ == "__main__":
    main(sys.argv[1])
