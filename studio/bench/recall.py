"""How often tool search finds the right tool among those of GitHub, Jira and Stripe.

Give it their three OpenAPI documents, in that order. The queries and their answers are
model-labelled. The search was tuned on GitHub's, and must never be tuned on the others.
"""

import json
import sys
from pathlib import Path
from statistics import median

import click
import httpx

from studio.bench import testbed

APIS = ("github", "jira", "stripe")


def main(documents: list[str]) -> None:
    with testbed.build(pin=False) as it:
        for name in ("DATABASE_URL", "REDIS_URL"):
            it.environment.pop(name, None)
        it.environment["STUDIO_MAX_ENABLED_TOOLS"] = "5000"
        for slug, document in zip(APIS, documents, strict=True):
            it.run("studio", "import", document, "--slug", slug)
        agent = {"connectors": APIS, "rate_limit": 0}
        it.apply(agents=[agent | {"slug": "all"}, agent | {"slug": "few", "search_tools": True}])
        with it.studio(), httpx.Client(base_url=f"{it.url}/api/v1/", trust_env=False) as api:
            for slug in ("all", "few"):
                api.headers["Authorization"] = f"Bearer {it.run('studio', 'key', slug)}"
                listing = api.get("tools")
                count = len(listing.json()["tools"])
                click.echo(f"{count:,} tools are listed in {len(listing.content):,} bytes.")
            for slug in APIS:
                _try_queries(api, slug)


def _try_queries(api: httpx.Client, slug: str) -> None:
    lines = Path(__file__).with_name("queries.tsv").read_text().splitlines()
    ranks, sizes, times = [], [], []
    for wanted, query in (line.split("\t") for line in lines if line.startswith(slug)):
        answer = api.post(
            "calls", json={"tool": "studio__search_tools", "arguments": {"query": query}}
        )
        found = answer.json()["result"]["content"][0]["text"]
        names = [tool["name"] for tool in json.loads(found)["tools"]]
        ranks.append(names.index(wanted) + 1 if wanted in names else 0)
        sizes.append(len(found))
        times.append(answer.elapsed.total_seconds() * 1000)
    click.echo(
        f"{slug}: of {len(ranks)} queries, {ranks.count(1)} came first and {sum(map(bool, ranks))} "
        f"in the top 5. Medians: {median(sizes):,.0f} bytes, {median(times):.1f} ms."
    )


if __name__ == "__main__":
    main(sys.argv[1:])
