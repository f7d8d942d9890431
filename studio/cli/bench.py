import re
from urllib.parse import urlsplit

import click

from studio.runtime import tuning


@click.command()
@click.option("--callers", type=click.IntRange(1), default=32, show_default=True)
@click.option("--seconds", type=click.FloatRange(0.1), default=10.0, show_default=True)
@click.option("--only", metavar="PATTERN", default="", help="Run only the rows whose name matches.")
@click.option("--url", help="Time this MCP endpoint instead of a Studio of the benchmark's own.")
@click.option("--beside", metavar="URL", help="Time this MCP endpoint and Studio in turns.")
@click.option("--key", envvar="STUDIO_BENCH_KEY", default="", help="For --url or --beside.")
@click.option(
    "--upstream", metavar="URL", help="Another MCP server on loopback with the same tools."
)
@click.option("--stored", type=click.IntRange(0), default=0, help="First store this many calls.")
@click.option("--pin/--no-pin", default=True, help="Keep Studio on one core and the rest off it.")
@click.option("--pages", is_flag=True, help="Time the pages of a busy organisation instead.")
@click.option("--commands", is_flag=True, help="Time start-up and the commands instead.")
def bench(
    callers: int,
    seconds: float,
    only: str,
    url: str | None,
    beside: str | None,
    key: str,
    upstream: str | None,
    stored: int,
    pin: bool,
    pages: bool,
    commands: bool,
) -> None:
    """Measure calls a second, latency and memory, in a Studio of its own.

    Your data is not touched, unless DATABASE_URL is set: then that database gets the benchmark's
    connectors, agents and calls. `--pages` and `--commands` never use it.

    `--url` makes thousands of calls to that endpoint's tools named echo, write, slow and big. Give
    it a gateway whose only server is `python -m studio.bench.upstream PORT`. So does
    `--beside`, which also needs that server as `--upstream`.
    """
    from studio.bench import comparison, pages_and_commands, run
    from studio.bench.load import Access

    if pages or commands:
        return (pages_and_commands.time_pages if pages else pages_and_commands.time_commands)(
            pin=pin
        )
    if upstream and urlsplit(upstream).hostname not in ("127.0.0.1", "localhost", "::1"):
        raise click.BadParameter("It must be on loopback.", param_hint="--upstream")
    if beside and (url or not upstream):
        raise click.UsageError("--beside needs --upstream, and does not go with --url.")
    table = comparison.works if beside else run.for_any_gateway if url else run.for_studio
    try:
        works = table(callers)
        works = [work for work in works if re.search(only, work.name)]
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="--only") from None
    if not works:
        raise click.BadParameter("No row's name matches.", param_hint="--only")
    tuning.allow_many_connections()
    if beside and upstream:
        comparison.time_both(Access(beside, key), works, seconds, upstream, pin=pin)
    elif url:
        run.time_gateway(url, key, works, seconds)
    else:
        run.time_studio(works, seconds, upstream=upstream, stored=stored, pin=pin)
