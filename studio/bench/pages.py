"""Run as a program beside a fresh Studio: fills its database, then times its pages.

Given a number, it only stores that many calls.
"""

import statistics
import sys
import time
from typing import TYPE_CHECKING

import click
import httpx

from studio.runtime.startup import load_studio

if TYPE_CHECKING:  # Django is not set up yet.
    from studio.accounts.models import Person

REPEATS = 9


def main(person: "Person", pages: dict[str, str]) -> None:
    from django.conf import settings
    from django.test import Client

    (signed_in := Client()).force_login(person)
    cookies = {name: cookie.value for name, cookie in signed_in.cookies.items()}
    click.echo("| Page | Median ms |\n|---|--:|")
    with httpx.Client(base_url=settings.STUDIO_URL, cookies=cookies, trust_env=False) as browser:
        for name, url in pages.items():
            times = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                browser.get(url).raise_for_status()
                times.append(time.perf_counter() - began)
            click.echo(f"| {name} | {1000 * statistics.median(times):.0f} |")


if __name__ == "__main__":
    load_studio()
    from studio.bench import organisation

    if stored := sys.argv[1:]:
        organisation.fill(servers=1, calls=int(stored[0]), waiting=0)
    else:
        main(*organisation.fill(servers=200, calls=100_000, waiting=1000))
