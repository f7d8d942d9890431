import click


@click.command()
@click.option("--callers", type=click.IntRange(1), default=32, show_default=True)
@click.option("--seconds", type=click.FloatRange(0.1), default=10.0, show_default=True)
@click.option("--only", metavar="TEXT", default="", help="Run only the rows whose name has this.")
@click.option(
    "--upstream", metavar="URL", help="Another MCP server on loopback with the same tools."
)
@click.option("--pin/--no-pin", default=True, help="Keep Studio on one core and the rest off it.")
@click.option("--pages", is_flag=True, help="Time the pages of a busy organisation instead.")
def bench(
    callers: int, seconds: float, only: str, upstream: str | None, pin: bool, pages: bool
) -> None:
    """Measure calls a second, latency and memory, in a Studio of its own.

    Your data is not touched, unless DATABASE_URL is set: then that database gets the benchmark's
    connector, agent and calls. `--pages` never uses it.
    """
    from studio.bench import run

    if pages:
        run.time_pages()
    else:
        run.main(callers=callers, seconds=seconds, only=only, upstream=upstream, pin=pin)
